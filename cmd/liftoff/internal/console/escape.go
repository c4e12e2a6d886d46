package console

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape returns text with Go's escapes in place of control characters, marks
// that reorder or break a line, and bytes that are not UTF-8.
func Escape(text string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; drivesTerminal(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(char), `"`))
		} else {
			safe.WriteString(char)
		}
		text = text[size:]
	}
	return safe.String()
}

// escapeJSON escapes what encoding/json leaves as it is, such as DEL and CSI.
func escapeJSON(line []byte) []byte {
	if !bytes.ContainsFunc(line, drivesTerminal) {
		return line
	}
	var safe []byte
	for _, r := range string(line) {
		if drivesTerminal(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

func drivesTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
