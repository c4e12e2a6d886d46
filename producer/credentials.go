package producer

import (
	"fmt"
	"sync/atomic"

	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// Credentials identify a producer.
type Credentials = connect.Credentials

func checkCredentials(c Credentials) error {
	return protocol.CheckCredentials(c.AccessKey, c.SecretKey, c.Token)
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
		err = checkCredentials(fresh)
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
