package protocol

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The steps, in milliseconds, to which a broker may round a delivery time.
const (
	defaultTimerPrecision = 1000
	finestTimerPrecision  = 100
)

// Copies says where a timer message may be waiting. It is what users store as a
// recall handle, so every version of its encoding must keep opening:
//
//	v1 TOPIC BROKER MILLIS ID      RocketMQ's own, for one broker
//	v2 TOPIC MILLIS ID BROKER...   for several
//
// Both are in URL-safe Base64.
type Copies struct {
	Topic     string
	Brokers   []string
	DueAt     int64 // a broker's [RecallHandle.DueAt], or the delivery time that was sent
	MessageID string
}

// String encodes c, which must have a broker.
func (c Copies) String() string {
	if len(c.Brokers) == 1 {
		return c.handle(c.Brokers[0], c.DueAt).String()
	}
	words := append([]string{"v2", c.Topic, decimal(c.DueAt), c.MessageID}, c.Brokers...)
	return base64.URLEncoding.EncodeToString([]byte(strings.Join(words, " ")))
}

// ParseCopies decodes any version of [Copies], with or without its padding.
func ParseCopies(handle string) (Copies, error) {
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(handle, "="))
	if err != nil || !strings.HasPrefix(string(text), "v2 ") {
		h, err := ParseRecallHandle(handle)
		if err != nil {
			return Copies{}, err
		}
		return Copies{Topic: h.Topic, Brokers: []string{h.Broker}, DueAt: h.DueAt, MessageID: h.MessageID}, nil
	}
	words := strings.Split(string(text), " ")
	if len(words) < 6 || slices.Contains(words, "") {
		return Copies{}, fmt.Errorf("%w recall handle: a part is missing", ErrMalformed)
	}
	dueAt, err := strconv.ParseInt(words[2], 10, 64)
	if err != nil {
		return Copies{}, fmt.Errorf("%w recall handle: %w", ErrMalformed, err)
	}
	return Copies{Topic: words[1], DueAt: dueAt, MessageID: words[3], Brokers: words[4:]}, nil
}

// Handles returns what a broker must take, in turn, for its copy to be recalled.
//
// A broker rounds a recall's time as it does a send's, so the time that was sent
// finds the copy whatever the broker's precision. But a broker takes that time up to
// the moment of delivery, when the recall may lose the race. The time that a default
// broker would have given comes first, to be refused in that last second.
func (c Copies) Handles(broker string) []RecallHandle {
	given := c.handle(broker, c.DueAt)
	if c.DueAt%finestTimerPrecision == 1 {
		return []RecallHandle{given}
	}
	return []RecallHandle{c.handle(broker, RoundDueAt(c.DueAt)+1), given}
}

// RoundDueAt returns the time under which a default broker files a timer message.
func RoundDueAt(millis int64) int64 {
	return (millis - 1) / defaultTimerPrecision * defaultTimerPrecision
}

func (c Copies) handle(broker string, dueAt int64) RecallHandle {
	return RecallHandle{Topic: c.Topic, Broker: broker, DueAt: dueAt, MessageID: c.MessageID}
}
