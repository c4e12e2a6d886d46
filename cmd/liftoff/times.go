package main

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/liftoff/liftoff/admin"
	"github.com/liftoff/liftoff/cmd/liftoff/internal/lines"
)

// decodeDuration replaces kong's decoder of durations.
func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("duration")
	if err != nil {
		return err
	}
	d, err := lines.ParseDuration(token.String())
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
	age, err := lines.ParseDuration(strings.TrimSuffix(strings.TrimSpace(string(text)), "ago"))
	// A bare 0 may be meant as an offset, and would stand for now.
	if err != nil || strings.TrimSpace(string(text)) == "0" {
		return fmt.Errorf("%.60q is neither a time with its zone, such as 2030-01-31T09:00:00Z, nor an age, such as 15m or 1d", text)
	}
	*m = moment(time.Now().Add(-age.Abs()))
	return nil
}

// position is a moment, or one of a queue's ends.
type position struct{ admin.Start }

func (p *position) UnmarshalText(text []byte) error {
	switch strings.ToLower(strings.TrimSpace(string(text))) {
	case "start", "earliest":
		p.Start = admin.Earliest
	case "end", "latest":
		p.Start = admin.Latest
	default:
		var m moment
		if err := m.UnmarshalText(text); err != nil {
			return fmt.Errorf(`%w, nor "start" or "end"`, err)
		}
		p.Start = admin.At(time.Time(m))
	}
	return nil
}

// milliseconds returns d as JSON output has it, to the microsecond.
func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
