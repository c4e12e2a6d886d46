package producer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// Credentials identify a producer. RocketMQ 5 calls the two keys a user name and
// a password. No field may start or end with white space, such as a file's line end.
type Credentials struct {
	_ [0]func() // not comparable, so that it can grow

	AccessKey string
	SecretKey string
	// Token is the optional security token of temporary credentials.
	Token string
}

// Format prints the access key alone, whatever the verb.
func (c Credentials) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "{AccessKey:%q, secrets hidden}", c.AccessKey)
}

func (c Credentials) check() error {
	if c.AccessKey == "" || c.SecretKey == "" {
		return errors.New("AccessKey and SecretKey must not be empty")
	}
	return cmp.Or(checkTrimmed("AccessKey", c.AccessKey), checkTrimmed("SecretKey", c.SecretKey), checkTrimmed("Token", c.Token))
}

// checkTrimmed catches what a file leaves around a secret, for which a broker would
// only say that the signature is wrong.
func checkTrimmed(field, value string) error {
	if strings.TrimSpace(strings.TrimPrefix(value, "\uFEFF")) != value {
		return fmt.Errorf("%s starts or ends with white space or a byte order mark", field)
	}
	return nil
}

// signer signs with the credentials that the provider gave last. Asking and
// signing are apart so that the engine never runs the user's code.
type signer struct {
	provider func() (Credentials, error) // nil signs nothing
	latest   atomic.Pointer[Credentials]
}

func (s *signer) refresh() error {
	if s.provider == nil {
		return nil
	}
	fresh, err := s.provider()
	if err == nil {
		err = fresh.check()
	}
	if err != nil {
		return fmt.Errorf("getting credentials: %w", err)
	}
	old := s.latest.Load()
	if old == nil || old.AccessKey != fresh.AccessKey || old.SecretKey != fresh.SecretKey || old.Token != fresh.Token {
		changed := fresh // so that only a change allocates
		s.latest.Store(&changed)
	}
	return nil
}

func (s *signer) sign(f *remoting.Frame) {
	if c := s.latest.Load(); c != nil {
		protocol.Sign(f, c.AccessKey, c.SecretKey, c.Token)
	}
}
