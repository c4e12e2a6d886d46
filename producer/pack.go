package producer

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
)

// maxBatchedProperties keeps larger ones out of batches. A broker checks their
// size only in a single message, and corrupts its log if they overflow in a batch.
const maxBatchedProperties = 16_000

// newEnvelope gives m, which may be invalid, its identity and its budget.
func (p *Producer) newEnvelope(m *Message, mode Mode) *envelope {
	v := p.engine.envelopes.Get().(*envelope)
	v.mode, v.messages, v.retries = mode, 1, p.config.retries
	if m == nil {
		return v
	}
	v.topicName, v.id, v.turn = m.Topic, p.idOf(m), nextTurn(m)
	v.patience = cmp.Or(m.Timeout, p.config.timeout) / 3
	if mode.blocks() {
		v.start, v.budget = time.Now(), cmp.Or(m.Timeout, p.config.timeout)
	} else {
		v.budget = cmp.Or(m.Timeout, p.config.asyncTimeout)
	}
	return v
}

func (p *Producer) idOf(m *Message) string {
	if m.ID != "" {
		return m.ID
	}
	return p.ids.Next()
}

// pack validates m and copies it into v, with the encoded properties that its
// mode adds.
func (p *Producer) pack(ctx context.Context, v *envelope, m *Message, extra []byte) error {
	if err := p.config.validate(m, v.mode); err != nil {
		return err
	}
	var scratch [512]byte
	properties, w, err := p.properties(ctx, scratch[:0], m, v.id, v.mode)
	if v.watch = w; err != nil {
		return err
	}
	properties = append(properties, extra...)
	if err := checkPropertiesSize(properties, maxProperties); err != nil {
		return err
	}

	v.class = class{
		sysFlag: p.compressor.pack(v, m, properties),
		oneway:  v.mode == ModeOneway,
		delayed: m.delayed(),
		timer:   !m.DeliverAt.IsZero(),
	}
	if v.mode == ModeTransaction {
		v.class.sysFlag |= protocol.FlagPrepared
	}
	if len(extra) > 0 || len(properties) > maxBatchedProperties || !p.config.batches(m) {
		v.class.shape = alone
	}
	p.tracer.note(v, m, v.id, len(v.data)-len(properties)-protocol.EntryOverhead)
	return p.pin(v, m)
}

// properties appends m's own and those that the BeforeSend hooks add.
func (p *Producer) properties(ctx context.Context, dst []byte, m *Message, id string, mode Mode) ([]byte, *watch, error) {
	dst = p.tracer.appendRegion(p.config.appendProperties(dst, m, id))
	if !p.observer.watchesSends {
		return dst, nil, nil
	}
	w, added, err := beforeSend(ctx, p.config.hooks, *m, id, mode)
	return append(dst, added...), w, err
}

func (c *config) appendProperties(dst []byte, m *Message, id string) []byte {
	dst = protocol.AppendProperty(dst, protocol.PropID, id)
	dst = protocol.AppendProperty(dst, protocol.PropTags, m.Tag)
	dst = protocol.AppendKeys(dst, m.Keys)
	dst = protocol.AppendProperty(dst, protocol.PropInstanceID, c.namespace)
	if len(m.Properties) > 0 { // even an empty range sets up an iterator
		for name, value := range m.Properties {
			dst = protocol.AppendProperty(dst, name, value)
		}
	}
	if c.fifoTopics[m.Topic] {
		dst = protocol.AppendProperty(dst, protocol.PropShardingKey, m.ShardingKey)
	}
	if m.DelayLevel > 0 {
		dst = protocol.AppendProperty(dst, protocol.PropDelay, strconv.Itoa(m.DelayLevel))
	}
	if !m.DeliverAt.IsZero() {
		dst = protocol.AppendProperty(dst, protocol.PropDeliverAt, strconv.FormatInt(m.DeliverAt.UnixMilli(), 10))
	}
	return dst
}

// batches reports whether m may join an automatic batch. A proxy tells a FIFO
// message by its request's header.
func (c *config) batches(m *Message) bool {
	return c.batching && !needsHeader(m) && !c.fifoTopics[m.Topic] && m.Properties[protocol.PropShardingKey] == ""
}

// needsHeader reports whether m has something that a broker acts on only in a
// request's header, and would ignore in a batch.
func needsHeader(m *Message) bool {
	return m.delayed() || strings.HasPrefix(m.Topic, protocol.RetryPrefix) || protocol.NeedsHeader(m.Properties)
}

// pin copies m's placement. It runs Select here if the route is known.
func (p *Producer) pin(v *envelope, m *Message) (err error) {
	v.key = m.ShardingKey
	switch {
	case m.Queue != nil:
		v.queue = *m.Queue
		v.queue.Topic = m.Topic
	case m.Select != nil:
		if r, _ := p.cluster.routes.Peek(m.Topic, trustedRouteAge); r != nil && len(r.Queues) > 0 {
			v.queue, err = selectQueue(m.Select, r.Queues)
		} else {
			v.selection = &selection{choose: m.Select}
		}
	}
	return err
}
