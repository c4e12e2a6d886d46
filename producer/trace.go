package producer

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/liftoff/liftoff/internal/protocol"
)

const (
	traceBacklog = 16 << 10 // records
	traceDelay   = 500 * time.Millisecond
	// A trace message is sent at the size that the Java client aims for, or when
	// its keys near the limit of properties.
	traceBodySize = 128_000
	traceKeysSize = 15_000
)

// tracer gathers records into messages for the trace topic. It has a producer of
// its own, so that traces never take a user's room or place at a broker. A nil
// tracer does nothing, and no method but close waits.
type tracer struct {
	topic    string
	group    string // the traced producer's
	sender   *Producer
	observer *observer              // the traced producer's
	losing   atomic.Bool            // since the latest trace message that was stored
	region   atomic.Pointer[string] // that a broker gave last
	records  chan traceRecord
	stop     chan struct{}
	stopped  chan struct{}

	body     []byte
	keys     []string
	keysSize int
}

type traceRecord struct {
	encoder  interface{ Append([]byte) []byte }
	id, keys string // by which tools look the trace up
}

func newTracer(traced *config, o *observer) *tracer {
	if traced.traceTopic == "" {
		return nil
	}
	c := *traced
	c.group, c.namespace, c.traceTopic = protocol.TraceGroup, "", ""
	c.hooks, c.logger, c.checker, c.checkedTopics = nil, nil, nil, nil
	c.maxMessageSize, c.bufferMessages, c.bufferBytes = 4<<20, 1024, 16<<20
	c.codec, c.minConns, c.maxConns = min(c.codec, Zlib), 1, 1
	t := &tracer{
		topic:    traced.traceTopic,
		group:    traced.group,
		sender:   start(&c),
		observer: o,
		records:  make(chan traceRecord, traceBacklog),
		stop:     make(chan struct{}),
		stopped:  make(chan struct{}),
	}
	region := protocol.DefaultRegion
	t.region.Store(&region)
	go t.run()
	return t
}

// appendRegion appends the property without which a Java consumer does not trace a
// message. A 5.x broker adds it to single sends, and not to the entries of a batch.
func (t *tracer) appendRegion(properties []byte) []byte {
	if t == nil {
		return properties
	}
	return protocol.AppendProperty(properties, protocol.PropRegion, *t.region.Load())
}

// note keeps in v what a record of m will need once it is stored.
func (t *tracer) note(v *envelope, m *Message, id string, bodySize int) {
	if t == nil || m.Topic == t.topic || v.mode == ModeOneway {
		return
	}
	kind := protocol.TraceNormal
	switch {
	case v.mode == ModeTransaction:
		kind = protocol.TraceHalf
	case m.delayed():
		kind = protocol.TraceDelayed
	}
	v.traces = append(v.traces, protocol.PubTrace{
		Group:     t.group,
		Topic:     m.Topic,
		MessageID: id,
		Tag:       m.Tag,
		Keys:      strings.Join(m.Keys, protocol.KeySeparator),
		BodySize:  bodySize,
		Type:      kind,
	})
}

// stored completes and records what note kept.
func (t *tracer) stored(v *envelope, o *outcome, now time.Time) {
	if !o.receipt.TraceOn {
		return
	}
	if o.receipt.Region != *t.region.Load() && checkText(o.receipt.Region) == nil {
		region := strings.Clone(o.receipt.Region)
		t.region.Store(&region)
	}
	offsetIDs := o.result.OffsetID
	if v.class.shape == wholeBatch {
		offsetIDs = o.receipt.OffsetIDs
	}
	for i := range v.traces {
		r := &v.traces[i]
		r.At, r.CostMillis = v.start.UnixMilli(), now.Sub(v.start).Milliseconds()
		r.Region, r.BrokerAddr, r.Success = o.receipt.Region, o.receipt.endpoint.Addr, o.err == nil
		r.OffsetID, offsetIDs, _ = strings.Cut(offsetIDs, ",")
		t.record(r, r.MessageID, r.Keys)
	}
}

// record drops the record if the tracer is behind.
func (t *tracer) record(encoder interface{ Append([]byte) []byte }, id, keys string) {
	if t == nil {
		return
	}
	select {
	case t.records <- traceRecord{encoder, id, keys}:
	default:
	}
}

func (t *tracer) run() {
	defer close(t.stopped)
	ticker := time.NewTicker(traceDelay)
	defer ticker.Stop()
	for {
		select {
		case r := <-t.records:
			t.add(r)
		case <-ticker.C:
			t.send()
		case <-t.stop:
			for len(t.records) > 0 {
				t.add(<-t.records)
			}
			t.send()
			return
		}
	}
}

func (t *tracer) add(r traceRecord) {
	size := len(r.id) + len(r.keys) + 2
	if len(t.body) >= traceBodySize || t.keysSize+size > traceKeysSize {
		t.send()
	}
	t.body, t.keysSize = r.encoder.Append(t.body), t.keysSize+size
	t.keys = append(append(t.keys, r.id), protocol.SplitKeys(r.keys)...)
}

func (t *tracer) send() {
	if len(t.body) > 0 {
		if err := t.sender.SendAsync(noWait(), &Message{Topic: t.topic, Body: t.body, Keys: t.keys}, t.sent); err != nil {
			t.sent(Result{}, err)
		}
	}
	t.body, t.keys, t.keysSize = t.body[:0], t.keys[:0], 0
}

// sent logs the first of a run of trace messages that found no room, or failed.
func (t *tracer) sent(_ Result, err error) {
	if wasLosing := t.losing.Swap(err != nil); err != nil && !wasLosing {
		t.observer.log(logrus.WarnLevel, "the message trace is being lost", logrus.Fields{"topic": t.topic}, err)
	}
}

// close sends what is left, for no longer than a blocking send may take.
func (t *tracer) close(ctx context.Context) {
	if t == nil {
		return
	}
	close(t.stop)
	<-t.stopped
	ctx, cancel := context.WithTimeout(ctx, t.sender.config.timeout)
	defer cancel()
	_ = t.sender.Close(ctx)
}
