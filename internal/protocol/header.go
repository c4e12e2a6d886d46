package protocol

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/liftoff/liftoff/internal/remoting"
)

// ErrMalformed reports a header or a body that cannot be decoded.
var ErrMalformed = errors.New("malformed")

// headerReader reads typed fields and remembers the first failure, so that a
// parser can be one struct literal. An empty value counts as absent.
type headerReader struct {
	fields remoting.Fields
	err    error
}

func (r *headerReader) fail(key, problem string) {
	if r.err == nil {
		r.err = fmt.Errorf("%w header: field %q %s", ErrMalformed, key, problem)
	}
}

// require fails unless all keys are present.
func (r *headerReader) require(keys ...string) {
	for _, key := range keys {
		if r.fields.Get(key) == "" {
			r.fail(key, "is missing")
		}
	}
}

func (r *headerReader) string(key string) string { return r.fields.Get(key) }
func (r *headerReader) bool(key string) bool     { return strings.EqualFold(r.fields.Get(key), "true") }
func (r *headerReader) int(key string) int       { return int(r.number(key, 32)) }
func (r *headerReader) int32(key string) int32   { return int32(r.number(key, 32)) }
func (r *headerReader) int64(key string) int64   { return r.number(key, 64) }

func (r *headerReader) number(key string, bits int) int64 {
	text := r.fields.Get(key)
	if text == "" {
		return 0
	}
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil {
		r.fail(key, fmt.Sprintf("is %.40q, not a %d-bit integer", text, bits))
		return 0
	}
	return n
}

// decimal formats a numeric field.
func decimal[T int | int32 | int64](n T) string { return strconv.FormatInt(int64(n), 10) }
