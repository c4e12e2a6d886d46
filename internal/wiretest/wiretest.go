// Package wiretest gives tests the frames that were recorded from Apache
// RocketMQ. testdata/README.md describes them.
package wiretest

import (
	"bytes"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"strings"
)

//go:embed testdata/rocketmq-4.9.8.jsonl
var recording string

// Sample is one recorded frame.
type Sample struct {
	Case    string  `json:"case"`
	Raw     Hex     `json:"hex"`
	Decoded Decoded `json:"decoded"`
}

// Decoded is a frame as Java reads it.
type Decoded struct {
	Encoding string            `json:"header"` // "JSON" or "ROCKETMQ"
	Code     int               `json:"code"`
	Language string            `json:"language"`
	Version  int               `json:"version"`
	Opaque   int32             `json:"opaque"`
	Flag     int32             `json:"flag"`
	Remark   string            `json:"remark"`
	Fields   map[string]string `json:"extFields"`
	Body     string            `json:"body"`
	Messages []Message         `json:"bodySummary"` // in place of a Body that is not text
}

// Message is a batch entry or a stored record. Body describes a compressed body.
type Message struct {
	Topic           string            `json:"topic"`
	QueueID         int               `json:"queueId"`
	QueueOffset     int64             `json:"queueOffset"`
	CommitLogOffset int64             `json:"commitLogOffset"`
	Flag            int32             `json:"flag"`
	SysFlag         int32             `json:"sysFlag"`
	Body            string            `json:"body"`
	Properties      map[string]string `json:"properties"`
}

// Hex is bytes that were recorded as hex digits.
type Hex []byte

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// Samples returns a fresh copy of every frame, in the order recorded. It panics
// if the recording is damaged.
func Samples() []Sample {
	var samples []Sample
	for line := range strings.Lines(recording) {
		var s Sample
		if err := json.Unmarshal([]byte(line), &s); err != nil {
			panic(err)
		}
		samples = append(samples, s)
	}
	return samples
}

// Parts cuts the frame into its encoded header and its body.
func (s Sample) Parts() (header, body []byte) {
	end := 8 + (int(s.Raw[5])<<16 | int(s.Raw[6])<<8 | int(s.Raw[7]))
	return bytes.Clone(s.Raw[8:end]), bytes.Clone(s.Raw[end:])
}
