package producer_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// bubble is a bundled broker with the topic "orders", on a network in memory.
type bubble struct {
	*WithT
	t      *testing.T
	ctx    context.Context
	broker *broker.Server
	config connect.Config
}

func inBubble(t *testing.T, name string, test func(*bubble)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			network := embedded.NewNetwork()
			cluster := embedded.StartForTest(t, embedded.WithNetwork(network), embedded.WithTopic("orders", 2))
			test(&bubble{NewWithT(t), t, t.Context(), cluster.Brokers()[0], connect.Config{NameServers: cluster.NameServers(), Dialer: network.NewMachine().Dial}})
		})
	})
}

func (b *bubble) newProducer(options ...producer.Option) *producer.Producer {
	p, err := producer.New(append([]producer.Option{producer.WithConfig(b.config)}, options...)...)
	b.Expect(err).NotTo(HaveOccurred())
	b.t.Cleanup(func() { _ = p.Close(context.Background()) })
	return p
}

func numbered(n int) *producer.Message {
	return &producer.Message{Topic: "orders", Body: fmt.Append(nil, n)}
}

// sendOneway sends n oneway messages in a loop, closes p, and counts what is stored.
func (b *bubble) sendOneway(p *producer.Producer, n int) (copies, distinct int) {
	for i := range n {
		b.Expect(p.SendOneway(b.ctx, numbered(i))).To(Succeed())
	}
	b.Expect(p.Close(b.ctx)).To(Succeed())
	stored, bodies := b.broker.Messages("orders"), make(map[string]bool)
	for _, m := range stored {
		bodies[string(m.Body)] = true
	}
	return len(stored), len(bodies)
}

func TestTrySendAsync(t *testing.T) {
	inBubble(t, "fails at once while the buffer is full, and calls back only for what it took", func(b *bubble) {
		p, outcomes := b.newProducer(producer.WithBuffer(2, 1<<20)), make(chan error, 9)
		done := func(_ producer.Result, err error) { outcomes <- err }
		b.broker.Inject(broker.Latency(50 * time.Millisecond))
		start := time.Now()
		b.Expect(p.TrySendAsync(b.ctx, numbered(1), done)).To(Succeed())
		b.Expect(p.TrySendAsync(b.ctx, numbered(2), done)).To(Succeed())
		err := p.TrySendAsync(b.ctx, numbered(3), done)
		b.Expect(err).To(And(MatchError(producer.ErrBufferFull), Satisfy(producer.Retryable), Not(Satisfy(producer.MaybeDelivered))))
		b.Expect(time.Since(start)).To(BeZero())

		b.Expect(p.Flush(b.ctx)).To(Succeed())
		ended, cancel := context.WithCancel(b.ctx)
		cancel()
		b.Expect(p.TrySendAsync(ended, numbered(4), done)).To(Succeed())
		b.Expect(p.Close(b.ctx)).To(Succeed())
		b.Expect(p.TrySendAsync(b.ctx, numbered(5), done)).To(MatchError(producer.ErrClosed))
		b.Expect(outcomes).To(HaveLen(3))
		b.Expect(p.Stats()).To(And(HaveField("Sent", int64(3)), HaveField("Refused", int64(2))))
	})
}

func TestValidate(t *testing.T) {
	inBubble(t, "draws the line where a send does, to the byte", func(b *bubble) {
		p, verdicts := b.newProducer(producer.WithNamespace("shop")), make(map[bool]bool)
		messages := []*producer.Message{nil, {Topic: "orders"}, {Topic: "two words", Body: []byte("x")}, {Topic: "orders", Body: []byte("x"), Tag: "a||b"}}
		for size := 32_150; size < 32_230; size++ {
			messages = append(messages, &producer.Message{Topic: "orders", Body: []byte("x"), Properties: map[string]string{"p": strings.Repeat("x", size)}})
		}
		for _, m := range messages {
			verdict := p.Validate(m)
			if _, err := p.Send(b.ctx, m); verdict == nil {
				b.Expect(err).NotTo(HaveOccurred())
			} else {
				b.Expect(verdict).To(MatchError(producer.ErrInvalidMessage))
				b.Expect(err).To(MatchError(HaveSuffix(verdict.Error())))
			}
			verdicts[verdict == nil] = m != nil && m.Properties != nil
		}
		b.Expect(verdicts).To(Equal(map[bool]bool{true: true, false: true}), "the sizes reach across the limit")
	})
	inBubble(t, "runs none of the user's code, contacts nobody, and works after Close", func(b *bubble) {
		p, m := b.newProducer(), numbered(1)
		m.Select = func([]route.Queue) (route.Queue, error) { panic("Select was called") }
		b.Expect(p.Validate(m)).To(Succeed())
		b.Expect(p.Close(b.ctx)).To(Succeed())
		b.Expect(p.Validate(m)).To(Succeed())
		b.Expect(b.broker.AcceptedConnections()).To(BeZero())
	})
}

func TestWithConfig(t *testing.T) {
	inBubble(t, "counts as the options of the fields that are set, in its turn", func(b *bubble) {
		named, unnamed := producer.WithConfig(connect.Config{Namespace: "config"}), producer.WithConfig(connect.Config{})
		for topic, options := range map[string][]producer.Option{
			"config%orders": {producer.WithNamespace("earlier"), named},
			"later%orders":  {named, producer.WithNamespace("later")},
			"kept%orders":   {producer.WithNamespace("kept"), unnamed},
		} {
			b.Expect(b.newProducer(options...).Send(b.ctx, numbered(1))).Error().NotTo(HaveOccurred())
			b.Expect(b.broker.MessageCount(topic)).To(Equal(1), topic)
		}
	})
	inBubble(t, "is refused for a field that is wrong, or two that exclude each other", func(b *bubble) {
		for field, config := range map[string]connect.Config{
			"DialTimeout": {DialTimeout: 3000},
			"Resolver":    {NameServers: b.config.NameServers, Resolver: func(context.Context) ([]string, error) { return nil, nil }},
		} {
			b.Expect(producer.New(producer.WithConfig(b.config), producer.WithConfig(config))).Error().To(MatchError(ContainSubstring(field)))
		}
	})
}

func TestOnewayLoop(t *testing.T) {
	inBubble(t, "is batched, and slowed to the pace of its broker", func(b *bubble) {
		const count, perSecond = 20_000, 2000
		b.broker.Inject(broker.Throttle(perSecond))
		p, start := b.newProducer(), time.Now()
		for i := range count {
			b.Expect(p.SendOneway(b.ctx, numbered(i))).To(Succeed())
		}
		b.Expect(time.Since(start)).To(BeNumerically(">", count/perSecond*time.Second/2))
		b.Expect(p.Close(b.ctx)).To(Succeed())
		b.Expect(b.broker.MessageCount("orders")).To(Equal(count))
		b.Expect(b.broker.RequestCount(broker.Sends)).To(BeNumerically("<", count/10))
	})
	inBubble(t, "has what a busy broker refused sent again", func(b *bubble) {
		b.broker.Inject(broker.Answer(broker.SystemBusy).Times(5))
		copies, distinct := b.sendOneway(b.newProducer(), 500)
		b.Expect([]int{copies, distinct}).To(HaveEach(500))
	})
	for name, fault := range map[string]broker.Fault{"connection": broker.LoseConnection(), "reply": broker.LoseReply()} {
		inBubble(t, "has nothing sent again after losing a "+name, func(b *bubble) {
			b.broker.Inject(fault.Times(1))
			p := b.newProducer()
			b.Expect(p.SendOneway(b.ctx, numbered(-1))).To(Succeed())
			time.Sleep(time.Minute)
			copies, distinct := b.sendOneway(p, 100)
			b.Expect([]int{copies, distinct}).To(HaveEach(101))
		})
	}
	inBubble(t, "is flushed without waiting for a reply", func(b *bubble) {
		b.broker.Inject(broker.Latency(time.Second))
		p, start := b.newProducer(), time.Now()
		b.Expect(p.SendOneway(b.ctx, numbered(1))).To(Succeed())
		b.Expect(p.Flush(b.ctx)).To(Succeed())
		b.Expect(time.Since(start)).To(BeNumerically("<", time.Second))
	})
}
