package main

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/liftoff/liftoff/admin"
	"github.com/liftoff/liftoff/cmd/liftoff/internal/lines"
)

var daysPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

// parseDuration is [time.ParseDuration] with days of 24 hours, spaces and capitals.
// M is refused, since it may stand for months.
func parseDuration(text string) (time.Duration, error) {
	refusal := fmt.Errorf("%.60q is not a duration such as 90s, 15m, 2h or 1d", text)
	days, rest := "0", strings.ToLower(strings.Join(strings.Fields(text), ""))
	if parts := daysPattern.FindStringSubmatch(rest); parts != nil {
		days, rest = parts[1], "0s"+parts[2]
	}
	hours, daysErr := time.ParseDuration(days + "h")
	d, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil || strings.Contains(text, "M") || hours > (math.MaxInt64-max(d, 0))/24 {
		return 0, refusal
	}
	return 24*hours + d, nil
}

// decodeDuration replaces kong's decoder of durations.
func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("duration")
	if err != nil {
		return err
	}
	d, err := parseDuration(token.String())
	target.SetInt(int64(d))
	return err
}

// instant is a time as JSON lines have it.
type instant time.Time

func (i *instant) UnmarshalText(text []byte) error {
	t, err := lines.ParseTime(string(text))
	*i = instant(t)
	return err
}

// moment is an instant, or an age such as 2h or "2h ago".
type moment time.Time

func (m *moment) UnmarshalText(text []byte) error {
	if t, err := lines.ParseTime(string(text)); err == nil {
		*m = moment(t)
		return nil
	}
	age, err := parseDuration(strings.TrimSuffix(strings.TrimSpace(string(text)), "ago"))
	// A bare 0 may be meant as an offset, and would stand for now.
	if err != nil || strings.TrimSpace(string(text)) == "0" {
		return fmt.Errorf("%.60q is neither a time with its zone, such as 2030-01-31T09:00:00Z, nor an age, such as 15m or 1d", text)
	}
	*m = moment(time.Now().Add(-age.Abs()))
	return nil
}

// position is a moment, or one of a queue's ends.
type position struct{ admin.Position }

func (p *position) UnmarshalText(text []byte) error {
	switch strings.ToLower(strings.TrimSpace(string(text))) {
	case "start", "earliest":
		p.Position = admin.Earliest
	case "end", "latest":
		p.Position = admin.Latest
	default:
		var m moment
		if err := m.UnmarshalText(text); err != nil {
			return fmt.Errorf(`%w, nor "start" or "end"`, err)
		}
		p.Position = admin.At(time.Time(m))
	}
	return nil
}

// milliseconds returns d as JSON output has it, to the microsecond.
func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
