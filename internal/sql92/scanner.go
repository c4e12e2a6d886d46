package sql92

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type tokenKind int

// The first kinds are numbered as the groups of tokenPattern.
const (
	blankToken tokenKind = iota + 1
	doubleToken
	integerToken
	textToken
	nameToken
	symbolToken // punctuation, or a keyword in upper case
	endToken
)

var tokenPattern = regexp.MustCompile(`^(?:` +
	`([ \t\n\r\f]+|--[^\n\r]*[\n\r]|/\*(?s:.*?)\*/)|` +
	`((?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)|` +
	`(0|[1-9]\d*[lL]?)|` +
	`('(?:''|[^'])*')|` +
	`([a-zA-Z_$][\w$]*)|` +
	`(<>|<=|>=|[=<>(),+-]))`)

type token struct {
	kind tokenKind
	text string
}

// scanner reads one token ahead and no further, since a real broker does not
// see what is wrong beyond that. After a failure it gives only endToken.
type scanner struct {
	text    string
	dialect Dialect

	next       token
	start, end int   // of next, in text
	err        error // the first failure
}

// advance returns the next token, and moves past it.
func (s *scanner) advance() token {
	taken := s.next
	for s.scan(); s.next.kind == blankToken; {
		s.scan()
	}
	return taken
}

func (s *scanner) scan() {
	s.start, s.next = s.end, token{kind: endToken}
	if s.err != nil || s.start == len(s.text) {
		return
	}
	groups := tokenPattern.FindStringSubmatch(s.text[s.start:])
	if groups == nil {
		s.failf("this is no name, value or operator")
		return
	}
	s.end += len(groups[0])
	s.next = token{kind: tokenKind(1 + slices.Index(groups[1:], groups[0])), text: groups[0]}
	if word := strings.ToUpper(s.next.text); s.next.kind == nameToken && s.dialect.reserves(word) {
		s.next = token{kind: symbolToken, text: word}
	}
}

func (d Dialect) reserves(word string) bool {
	switch word {
	case "AND", "OR", "NOT", "BETWEEN", "IN", "IS", "NULL", "TRUE", "FALSE":
		return true
	case "CONTAINS", "STARTSWITH", "ENDSWITH":
		return d == Dialect5
	default:
		return false
	}
}

// accept moves past the next token if it is one of symbols, and returns it or "".
func (s *scanner) accept(symbols ...string) string {
	if s.next.kind != symbolToken || !slices.Contains(symbols, s.next.text) {
		return ""
	}
	return s.advance().text
}

func (s *scanner) expect(symbol string) {
	if s.accept(symbol) == "" {
		s.failf("want %q", symbol)
	}
}

func (s *scanner) failf(format string, args ...any) {
	if s.err == nil {
		place := "at the end"
		if s.start < len(s.text) {
			place = fmt.Sprintf("at %.20q", s.text[s.start:])
		}
		s.err = fmt.Errorf("%w, %s", fmt.Errorf(format, args...), place)
	}
	s.next = token{kind: endToken}
}
