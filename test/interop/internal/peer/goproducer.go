package peer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// A goProducer is two producers, since the client has a separate type for transactions.
type goProducer struct {
	target        Target
	plain         rocketmq.Producer
	transactional rocketmq.TransactionProducer
	listener      *goListener
}

func (goClient) StartProducer(_ context.Context, target Target, config ProducerConfig) (_ Producer, err error) {
	if err := target.validate(); err != nil {
		return nil, err
	}
	p := &goProducer{target: target, listener: &goListener{check: config.Check}}
	// In one group, the plain producer would get checks that it cannot answer.
	if p.plain, err = startPlainProducer(target, config.Group+"-plain"); err != nil {
		return nil, err
	}
	p.transactional, err = rocketmq.NewTransactionProducer(p.listener, producerOptions(target, config.Group)...)
	if err == nil {
		err = p.transactional.Start()
	}
	if err != nil {
		return nil, errors.Join(err, p.plain.Shutdown())
	}
	return p, nil
}

func startPlainProducer(target Target, group string) (rocketmq.Producer, error) {
	p, err := rocketmq.NewProducer(producerOptions(target, group)...)
	if err != nil {
		return nil, err
	}
	return p, p.Start()
}

func producerOptions(target Target, group string) []producer.Option {
	return []producer.Option{
		producer.WithNsResolver(primitive.NewPassthroughResolver(target.NameServers)),
		producer.WithGroupName(group),
		producer.WithInstanceName(newInstanceName()),
		producer.WithCredentials(target.credentials()),
		producer.WithTls(target.TLS),
		producer.WithSendMsgTimeout(sendTimeout),
		producer.WithQueueSelector(newKeyedSelector()),
	}
}

// keyedSelector places a message by its sharding key, and leaves one without to the
// client's default. The hash selector would pick at random, and so retry a dead broker.
type keyedSelector struct{ keyed, keyless producer.QueueSelector }

func newKeyedSelector() keyedSelector {
	return keyedSelector{keyed: producer.NewHashQueueSelector(), keyless: producer.NewRoundRobinQueueSelector()}
}

func (s keyedSelector) Select(m *primitive.Message, queues []*primitive.MessageQueue, lastBroker string) *primitive.MessageQueue {
	if m.GetShardingKey() == "" {
		return s.keyless.Select(m, queues, lastBroker)
	}
	return s.keyed.Select(m, queues, lastBroker)
}

func (p *goProducer) Send(ctx context.Context, mode SendMode, messages ...Message) ([]Sent, error) {
	outgoing := make([]*primitive.Message, len(messages))
	for i, m := range messages {
		outgoing[i] = toGoMessage(m)
	}
	switch mode {
	case Sync:
		return p.sendSync(ctx, outgoing)
	case Async:
		return p.sendAsync(ctx, outgoing)
	case Oneway:
		return nil, p.sendOneway(ctx, outgoing)
	case Batch:
		result, err := p.plain.SendSync(ctx, outgoing...)
		if err != nil {
			return nil, err
		}
		return splitBatch(result)
	}
	return nil, fmt.Errorf("unknown send mode %q", mode)
}

func (p *goProducer) sendSync(ctx context.Context, messages []*primitive.Message) ([]Sent, error) {
	sent := make([]Sent, len(messages))
	for i, m := range messages {
		result, err := p.plain.SendSync(ctx, m)
		if err == nil {
			sent[i], err = fromGoResult(result)
		}
		if err != nil {
			return nil, err
		}
	}
	return sent, nil
}

func (p *goProducer) sendAsync(ctx context.Context, messages []*primitive.Message) ([]Sent, error) {
	sent, errs := make([]Sent, len(messages)), make([]error, len(messages))
	var pending sync.WaitGroup
	for i, m := range messages {
		done := func(_ context.Context, result *primitive.SendResult, err error) {
			defer pending.Done()
			if errs[i] = err; err == nil {
				sent[i], errs[i] = fromGoResult(result)
			}
		}
		pending.Add(1)
		if err := p.plain.SendAsync(ctx, done, m); err != nil {
			done(ctx, nil, err)
		}
	}
	pending.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return sent, nil
}

func (p *goProducer) sendOneway(ctx context.Context, messages []*primitive.Message) error {
	for _, m := range messages {
		if err := p.plain.SendOneWay(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (p *goProducer) SendInTransaction(ctx context.Context, m Message, decision Decision) (Sent, error) {
	half := toGoMessage(m)
	p.listener.decisions.Store(half, decision)
	defer p.listener.decisions.Delete(half)
	result, err := p.transactional.SendMessageInTransaction(ctx, half)
	if err != nil {
		return Sent{}, err
	}
	return fromGoResult(result.SendResult)
}

func (p *goProducer) Checked() []Received { return p.listener.checked.all() }

func (p *goProducer) Close() error {
	return errors.Join(p.plain.Shutdown(), p.transactional.Shutdown())
}

func fromGoResult(r *primitive.SendResult) (Sent, error) {
	if r.Status != primitive.SendOK {
		return Sent{}, fmt.Errorf("send status %d", r.Status)
	}
	return Sent{ID: r.MsgID, OffsetID: r.OffsetMsgID, Queue: fromGoQueue(r.MessageQueue), Offset: r.QueueOffset}, nil
}

func splitBatch(r *primitive.SendResult) ([]Sent, error) {
	whole, err := fromGoResult(r)
	if err != nil {
		return nil, err
	}
	var sent []Sent
	for i, offsetID := range strings.Split(whole.OffsetID, ",") {
		sent = append(sent, Sent{OffsetID: offsetID, Queue: whole.Queue, Offset: whole.Offset + int64(i)})
	}
	return sent, nil
}

// A goListener gives the decisions that a spec has made beforehand.
type goListener struct {
	decisions sync.Map // of *primitive.Message to Decision
	check     Decision
	checked   inbox
}

func (l *goListener) ExecuteLocalTransaction(half *primitive.Message) primitive.LocalTransactionState {
	decision, _ := l.decisions.Load(half)
	return toGoState(decision.(Decision))
}

func (l *goListener) CheckLocalTransaction(half *primitive.MessageExt) primitive.LocalTransactionState {
	l.checked.add(fromGoDelivery(half))
	return toGoState(l.check)
}

func toGoState(d Decision) primitive.LocalTransactionState {
	switch d {
	case Commit:
		return primitive.CommitMessageState
	case Rollback:
		return primitive.RollbackMessageState
	default:
		return primitive.UnkonwnState
	}
}
