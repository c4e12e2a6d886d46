package producer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/liftoff/liftoff/internal/protocol"
)

// SendBatch stores all of messages or none, in order, at consecutive offsets of
// one queue, and blocks as [Producer.Send] does. It returns a result for each
// message, also with an error. It is for atomicity: other sends are batched too.
//
// The messages share a topic and have no delay. Only the first one's Timeout
// counts. Its Sequence and placement stand for all, and a later one must not ask
// for another. There may be 32,767, each with up to 16,000 bytes of properties, and
// together they must fit [WithMaxMessageSize]. They are not compressed.
func (p *Producer) SendBatch(ctx context.Context, messages []*Message) ([]Result, error) {
	var first *Message
	if len(messages) > 0 {
		first = messages[0]
	}
	v := p.newEnvelope(first, ModeBatch)
	v.messages, v.class.shape = len(messages), wholeBatch
	results, watches := make([]Result, len(messages)), make([]*watch, len(messages))
	for i, m := range messages {
		if results[i].ID = v.id; i > 0 && m != nil {
			results[i].ID = p.idOf(m)
		}
	}

	f := p.launch(ctx, v, p.packBatch(ctx, v, messages, results, watches))
	f.await(ctx)
	f.outcome.spread(results)
	for i, w := range watches {
		w.end(results[i], f.outcome.err)
	}
	return results, f.outcome.err
}

func (p *Producer) packBatch(ctx context.Context, v *envelope, messages []*Message, results []Result, watches []*watch) error {
	if err := p.config.validateBatch(messages); err != nil {
		return err
	}
	v.reserve(0)
	var properties []byte
	for i, m := range messages {
		var err error
		properties, watches[i], err = p.properties(ctx, properties[:0], m, results[i].ID, ModeBatch)
		if err == nil {
			err = checkPropertiesSize(properties, maxBatchedProperties)
		}
		if size := len(v.data) + protocol.EntryOverhead + len(m.Body) + len(properties); err == nil && size > p.config.maxMessageSize {
			err = invalid("the batch", fmt.Errorf("it has reached %d bytes, and the limit is %d", size, p.config.maxMessageSize))
		}
		if err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
		v.data = protocol.AppendEntry(v.data, m.Flag, m.Body, properties)
		p.tracer.note(v, m, results[i].ID, len(m.Body))
	}
	return p.pin(v, messages[0])
}

func (c *config) validateBatch(messages []*Message) error {
	if len(messages) == 0 || len(messages) > protocol.MaxBatchEntries {
		return invalid("the batch", fmt.Errorf("it has %d messages, and must have 1 to %d", len(messages), protocol.MaxBatchEntries))
	}
	for i, m := range messages {
		err := c.validate(m, ModeBatch)
		if err == nil {
			err = validateCompanion(m, messages[0])
		}
		if err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	return nil
}

func validateCompanion(m, first *Message) error {
	sameQueue := m.Queue == nil || first.Queue != nil && m.Queue.Broker == first.Queue.Broker && m.Queue.ID == first.Queue.ID
	switch {
	case m.Topic != first.Topic:
		return invalid("Topic", fmt.Errorf("it is %q, and the first message's is %q", m.Topic, first.Topic))
	case needsHeader(m):
		return invalid("Topic or Properties", errors.New("brokers act on a retry topic, a priority, a lite topic or multi-dispatch only outside a batch"))
	case !sameQueue, m.ShardingKey != "" && m.ShardingKey != first.ShardingKey, m.Select != nil && first.Select == nil:
		return invalid("ShardingKey, Queue or Select", errors.New("it differs from the first message's, and a batch has one queue"))
	case m.Sequence != nil && m.Sequence != first.Sequence:
		return invalid("Sequence", errors.New("it differs from the first message's"))
	default:
		return nil
	}
}

// spread gives each of a batch's results, which have their ids, its share of o.
func (o *outcome) spread(results []Result) {
	var offsetIDs string
	if o.receipt != nil {
		offsetIDs = o.receipt.OffsetIDs
	}
	for i := range results {
		share := o.result
		share.ID = results[i].ID
		if o.receipt != nil {
			share.OffsetID, offsetIDs, _ = strings.Cut(offsetIDs, ",")
			share.Offset += int64(i)
		}
		results[i] = share
	}
}
