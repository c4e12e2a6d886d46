package connect

import (
	"fmt"
	"log/slog"
)

// Credentials identify a client. RocketMQ 5 calls the two keys a user name and a
// password. No field may start or end with white space, such as a file's line end.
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

// LogValue hides the same from package slog, whose JSON handler does not use Format.
func (c Credentials) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

func (c Credentials) empty() bool { return c.AccessKey == "" && c.SecretKey == "" && c.Token == "" }
