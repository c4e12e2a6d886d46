package main

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/lines"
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

// instant is a time as JSON lines have it.
type instant time.Time

func (i *instant) UnmarshalText(text []byte) error {
	t, err := lines.ParseTime(string(text))
	*i = instant(t)
	return err
}

// milliseconds returns d as JSON output has it, to the microsecond.
func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// counted returns the likes of "1 message" and "2 messages".
func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
