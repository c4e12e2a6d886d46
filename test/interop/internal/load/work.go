// Package load puts the same work on any producer, and measures what it costs the process.
// java/bench does likewise for the Java client.
package load

import (
	"math/rand/v2"
	"strconv"
	"time"
)

// A Mode is a way to send.
type Mode string

// The modes.
const (
	Async  Mode = "ASYNC"
	Sync   Mode = "SYNC"
	Oneway Mode = "ONEWAY"
)

// Work says what to send, how and where.
type Work struct {
	NameServer string   `json:"nameServer"`
	Topics     []string `json:"topics"` // used in turn
	Bodies     [][]byte `json:"bodies"` // used in turn
	Keys       []string `json:"keys"`   // sharding keys, if any, used in turn
	Labels     Labels   `json:"labels"` // of every message

	Mode Mode `json:"mode"`
	// InFlight is the most async messages without an answer, or else the number of callers.
	InFlight int `json:"inFlight"`
	// Senders is how many goroutines share InFlight in the async mode. Zero means one.
	Senders int `json:"senders"`
	// Rate, unless zero, is how many async messages are due each second. Their latency then counts
	// from when they were due.
	Rate int `json:"rate"`

	AccessKey string `json:"accessKey"` // if set, requests are signed
	SecretKey string `json:"secretKey"`
	CertPEM   []byte `json:"certPem"` // if set, the servers speak TLS with this certificate
}

// A Message is one piece of [Work].
type Message struct {
	Topic, Key string
	Body       []byte
	Labels     *Labels
}

// Labels are what a message may have beside its body.
type Labels struct {
	Tag        string            `json:"tag"`
	Keys       []string          `json:"keys"`
	Properties map[string]string `json:"properties"`
}

func (w *Work) message(n int) Message {
	m := Message{Topic: w.Topics[n%len(w.Topics)], Body: w.Bodies[n%len(w.Bodies)], Labels: &w.Labels}
	if len(w.Keys) > 0 {
		m.Key = w.Keys[n%len(w.Keys)]
	}
	return m
}

// Timeout is the time limit to give a client's sends: so long that only a fault reaches it.
const Timeout = 30 * time.Second

const distinctBodies = 64

// RandomBodies returns bodies that do not compress, the same ones each time.
func RandomBodies(size int) [][]byte {
	source := rand.NewChaCha8([32]byte{})
	bodies := make([][]byte, distinctBodies)
	for i := range bodies {
		bodies[i] = make([]byte, size)
		_, _ = source.Read(bodies[i]) // It cannot fail.
	}
	return bodies
}

// TextBodies returns bodies like JSON logs, the same ones each time.
func TextBodies(size int) [][]byte {
	random := rand.New(rand.NewPCG(1, 1))
	fields := []string{"order", "customer", "warehouse", "quantity", "price", "carrier", "status", "updated"}
	bodies := make([][]byte, distinctBodies)
	for i := range bodies {
		var text []byte
		for len(text) < size {
			text = strconv.AppendQuote(text, fields[random.IntN(len(fields))])
			text = append(strconv.AppendInt(append(text, ':'), random.Int64N(10_000), 10), ',')
		}
		bodies[i] = text[:size]
	}
	return bodies
}

// Names returns prefix0, prefix1 and so on.
func Names(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}
