package main

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/liftoff/liftoff/internal/protocol"
)

// decodeVerbatim replaces kong's decoder of strings, which rewrites bytes that are
// not UTF-8.
func decodeVerbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}

// topicName is a name that a broker would take.
type topicName string

func (t *topicName) UnmarshalText(text []byte) error {
	*t = topicName(text)
	return protocol.CheckTopic(string(text))
}

// groupName is a consumer group's name that a broker would take.
type groupName string

func (g *groupName) UnmarshalText(text []byte) error {
	*g = groupName(text)
	return protocol.CheckGroup(string(text))
}

// word is one of a flag's fixed values, in any case.
type word string

func (w *word) UnmarshalText(text []byte) error {
	*w = word(strings.ToLower(strings.TrimSpace(string(text))))
	return nil
}

// byteSize is a number of bytes, written as 512, 4KiB, 4kb or 4K. Every unit is a
// power of 1,024.
type byteSize int64

var sizePattern = regexp.MustCompile(`^(\d+) ?(?:([KMG])I?)?B?$`)

func (s *byteSize) UnmarshalText(text []byte) error {
	if parts := sizePattern.FindStringSubmatch(strings.ToUpper(string(text))); parts != nil {
		shift := map[string]int{"K": 10, "M": 20, "G": 30}[parts[2]]
		if n, err := strconv.ParseInt(parts[1], 10, 64); err == nil && n > 0 && n <= math.MaxInt64>>shift {
			*s = byteSize(n << shift)
			return nil
		}
	}
	return fmt.Errorf("%q is not a size above zero such as 512, 4KiB or 2MiB", text)
}

// counted returns the likes of "1 message" and "2 messages".
func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
