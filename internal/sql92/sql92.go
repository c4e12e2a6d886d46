// Package sql92 evaluates the filters that RocketMQ calls SQL92 on a message's
// properties. It keeps a real broker's habits, so that a filter which would go
// wrong in production goes wrong in a test:
//
//   - Whatever follows a complete condition is ignored. "a LIKE 'x%'" is the
//     condition "a", which is never true.
//   - NOT binds tighter than a comparison, so "NOT a = 1" is "(NOT a) = 1".
//   - A property is read as the type of what it is compared with. If that fails,
//     as for "1.5" and an integer, the whole filter does not match.
package sql92

import (
	"errors"
	"fmt"
)

// The limits of a filter, which a real broker does not have.
const (
	MaxSize  = 16 << 10 // in bytes
	MaxDepth = 100      // of parentheses, signs and NOT within each other
)

// ErrLimit reports a filter that is beyond [MaxSize] or [MaxDepth].
var ErrLimit = errors.New("the filter is too large")

// Dialect is the language of one version of RocketMQ.
type Dialect int

const (
	// Dialect4 is the language of 4.9.
	Dialect4 Dialect = iota
	// Dialect5 adds CONTAINS, STARTSWITH and ENDSWITH.
	Dialect5
)

// Filter is a parsed condition. It is safe for concurrent use.
type Filter struct {
	root expression
}

// Parse parses a filter. An error says where it went wrong.
func Parse(text string, dialect Dialect) (*Filter, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrLimit, len(text), MaxSize)
	}
	p := &parser{scanner: scanner{text: text, dialect: dialect}}
	p.advance()
	root := p.condition(p.or())
	if p.err != nil {
		return nil, p.err
	}
	return &Filter{root: root}, nil
}

// Matches reports whether the condition is true of a message's properties, in
// time that grows no faster than the filter's size times theirs.
func (f *Filter) Matches(properties map[string]string) bool {
	return f.root.eval(properties) == boolean(true)
}
