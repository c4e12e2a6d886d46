package remoting

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// scanPlainJSON decodes a JSON header of the form that a broker acknowledges a
// send with: known names, no spaces and no escapes. It reports false for any
// other, valid or not. With an id for each message of a batch in the header,
// encoding/json took a fifth of a producer's time.
func scanPlainJSON(header string, f *Frame) bool {
	if strings.Contains(header, `\`) || !utf8.ValidString(header) {
		return false
	}
	s := plainScanner{rest: header}
	scanned := *f
	scanned.Language = Other
	s.object(func(name string) {
		switch name {
		case "code":
			scanned.Code = int(s.number())
		case "version":
			scanned.Version = int(s.number())
		case "opaque":
			scanned.Opaque = s.number()
		case "flag":
			scanned.Flag = s.number()
		case "language":
			scanned.Language = languageNamed(s.text())
		case "remark":
			scanned.Remark = s.text()
		case "serializeTypeCurrentRPC":
			s.text()
		case "extFields":
			s.object(func(key string) { scanned.Fields = append(scanned.Fields, Field{key, s.text()}) })
		default:
			s.failed = true
		}
	})
	if s.failed || s.rest != "" {
		return false
	}
	*f = scanned
	return true
}

type plainScanner struct {
	rest   string
	failed bool
}

func (s *plainScanner) skip(token string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, token)
	return found
}

func (s *plainScanner) expect(token string) { s.failed = s.failed || !s.skip(token) }

// object calls value, which must read one, after each name.
func (s *plainScanner) object(value func(name string)) {
	s.expect("{")
	for first := true; !s.failed && !s.skip("}"); first = false {
		if !first {
			s.expect(",")
		}
		name := s.text()
		s.expect(":")
		value(name)
	}
}

func (s *plainScanner) text() string {
	s.expect(`"`)
	text, rest, closed := strings.Cut(s.rest, `"`)
	s.rest, s.failed = rest, s.failed || !closed
	return text
}

func (s *plainScanner) number() int32 {
	end := max(strings.IndexAny(s.rest, ",}"), 0)
	n, err := strconv.ParseInt(s.rest[:end], 10, 32)
	s.rest, s.failed = s.rest[end:], s.failed || err != nil
	return int32(n)
}
