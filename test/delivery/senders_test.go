package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// mode sends a message in one way, and waits to hear of it.
type mode func(context.Context, *producer.Producer, *producer.Message) (producer.Result, error)

func viaSend(ctx context.Context, p *producer.Producer, m *producer.Message) (producer.Result, error) {
	return p.Send(ctx, m)
}

func viaCallback(ctx context.Context, p *producer.Producer, m *producer.Message) (producer.Result, error) {
	done := make(chan outcome, 1)
	if err := p.SendAsync(ctx, m, func(r producer.Result, err error) { done <- outcome{r, err} }); err != nil {
		return producer.Result{}, err
	}
	select {
	case o := <-done:
		return o.Result, o.Err
	case <-ctx.Done():
		return producer.Result{}, errors.New("the callback never ran")
	}
}

func viaFuture(ctx context.Context, p *producer.Producer, m *producer.Message) (producer.Result, error) {
	f, err := p.SendFuture(ctx, m)
	if err != nil {
		return producer.Result{}, err
	}
	return f.Wait(ctx)
}

func viaOneway(ctx context.Context, p *producer.Producer, m *producer.Message) (producer.Result, error) {
	return producer.Result{}, p.SendOneway(ctx, m)
}

func acknowledgedModes() []TableEntry {
	return []TableEntry{
		Entry("synchronously", mode(viaSend)),
		Entry("with a callback", mode(viaCallback)),
		Entry("with a future", mode(viaFuture)),
	}
}

func allModes() []TableEntry { return append(acknowledgedModes(), Entry("oneway", mode(viaOneway))) }

type outcome struct {
	Result producer.Result
	Err    error
}

func send(ctx context.Context, p *producer.Producer, m *producer.Message) producer.Result {
	GinkgoHelper()
	result, err := p.Send(ctx, m)
	Expect(err).NotTo(HaveOccurred())
	return result
}

// sendAside starts a blocking send on a goroutine of its own.
func sendAside(ctx context.Context, p *producer.Producer, m *producer.Message) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		result, err := p.Send(ctx, m)
		done <- outcome{result, err}
	}()
	return done
}

func future(ctx context.Context, p *producer.Producer, m *producer.Message) *producer.Future {
	GinkgoHelper()
	f, err := p.SendFuture(ctx, m)
	Expect(err).NotTo(HaveOccurred())
	return f
}

func failWith(cause error) OmegaMatcher { return HaveField("Err", MatchError(cause)) }
func succeed() OmegaMatcher             { return HaveField("Err", Succeed()) }

func haveCode(code broker.Code) OmegaMatcher {
	return MatchError(func(err error) bool {
		var answer *producer.BrokerError
		return errors.As(err, &answer) && answer.Code == int(code)
	}, "a broker's "+code.String())
}

func attemptsOf(err error) []producer.Attempt {
	GinkgoHelper()
	var failure *producer.SendError
	Expect(errors.As(err, &failure)).To(BeTrue(), "%v is not a SendError", err)
	return failure.Attempts
}

// ledger records the outcomes of numbered messages. It is safe for concurrent use.
type ledger struct {
	mu       sync.Mutex
	outcomes map[int]outcome
	heard    []int // each number as often as it was reported, in that order
}

func newLedger() *ledger { return &ledger{outcomes: make(map[int]outcome)} }

func (l *ledger) callback(n int) func(producer.Result, error) {
	return func(result producer.Result, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.outcomes[n], l.heard = outcome{result, err}, append(l.heard, n)
	}
}

func (l *ledger) reported() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.heard)
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.heard)
}

// flood sends the messages numbered from first up to end asynchronously.
func (l *ledger) flood(ctx context.Context, p *producer.Producer, first, end int, message func(int) *producer.Message) {
	GinkgoHelper()
	for n := first; n < end; n++ {
		if err := p.SendAsync(ctx, message(n), l.callback(n)); err != nil {
			Fail(err.Error())
		}
	}
}

// together makes n blocking sends at once, and waits for them.
func (l *ledger) together(ctx context.Context, p *producer.Producer, first, end int) {
	var senders sync.WaitGroup
	for n := first; n < end; n++ {
		senders.Go(func() { l.callback(n)(p.Send(ctx, order(n))) })
	}
	senders.Wait()
}

// expectDelivered checks that each of the first n messages was reported once, as a
// success, that it is where its result says, and that all its copies have its id.
func (l *ledger) expectDelivered(c cluster, n int) {
	GinkgoHelper()
	expectSame(slices.Sorted(slices.Values(l.reported())), upTo(n))
	type place struct {
		queue  route.Queue
		offset int64
	}
	held := make(map[place]int)
	for _, m := range c.Messages(topic) {
		number := numberOf(m)
		held[place{queueOf(m), m.Offset}] = number
		if id := l.outcomes[number].Result.ID; m.ID != id {
			Expect(m.ID).To(Equal(id), "the id of a copy of message %d", number)
		}
	}
	for number, o := range l.outcomes {
		if found, ok := held[place{o.Result.Queue, o.Result.Offset}]; o.Err != nil || !ok || found != number {
			Expect(o.Err).NotTo(HaveOccurred(), "message %d", number)
			Fail(fmt.Sprintf("message %d is not at offset %d of %v", number, o.Result.Offset, o.Result.Queue))
		}
	}
}

// expectSame shows only the first difference between lists too long to read.
func expectSame(got, want []int) {
	GinkgoHelper()
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	Expect(got[i:min(i+5, len(got))]).To(HaveExactElements(want[i:min(i+5, len(want))]), "from index %d", i)
}

func beInDoubt() OmegaMatcher { return MatchError(producer.MaybeDelivered, "maybe delivered") }

func beUndelivered() OmegaMatcher {
	return MatchError(func(err error) bool { return !producer.MaybeDelivered(err) }, "certainly not delivered")
}

// errorOf drops the result, which has an id even after a failure.
func errorOf(_ producer.Result, err error) error { return err }
