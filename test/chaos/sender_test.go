package chaos_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// sender is one goroutine of an application, with keys of its own.
type sender struct {
	dice
	id        int
	producer  *producer.Producer
	book      *ledger
	brokers   int
	sequences map[string]*sequence // by line
	futures   sync.WaitGroup
}

// sequence is replaced once it has failed, as an application would resume.
type sequence struct {
	producer.Sequence
	failed atomic.Bool
}

func newSender(id int, d dice, p *producer.Producer, book *ledger, plan plan) *sender {
	return &sender{dice: d, id: id, producer: p, book: book, brokers: plan.brokers, sequences: make(map[string]*sequence)}
}

// run sends until ctx ends, which also cancels the call that is under way. Half the
// senders never block on an outcome, so that traffic goes on during a fault.
func (s *sender) run(ctx context.Context) {
	steps := []func(context.Context){s.sendAsync, s.sendAsync, s.sendBurst, s.sendFuture}
	if s.id%2 == 1 {
		steps = append(steps, s.send, s.send, s.send, s.sendOneway, s.sendBatch, s.sendInTransaction, s.flush)
	}
	for ctx.Err() == nil {
		limit := patience
		if s.oneIn(4) {
			limit = s.upTo(pick(s.dice, ms/4, 30*ms))
		}
		call, cancel := context.WithTimeout(ctx, limit)
		pick(s.dice, steps...)(call)
		cancel()
		pause(ctx, s.upTo(6*ms))
	}
	s.futures.Wait()
}

// placement is where a message goes: anywhere, by a key, or to a queue.
type placement struct {
	topic, line, key string
	queue            *route.Queue
	selects          bool
	sequence         *sequence
}

func (s *sender) drawPlacement() placement {
	p := placement{topic: pick(s.dice, topics...)}
	switch s.IntN(6) {
	case 0, 1:
		p.key = fmt.Sprintf("%s-%d-key-%d", p.topic, s.id, s.IntN(3))
		p.line = p.key
	case 2:
		p.key = fmt.Sprintf("%s-%d-sequence", p.topic, s.id)
		p.line = p.key
		if q := s.sequences[p.line]; q == nil || q.failed.Load() && s.oneIn(2) {
			s.sequences[p.line] = new(sequence)
		}
		p.sequence = s.sequences[p.line]
	case 3:
		p.queue = &route.Queue{Topic: p.topic, Broker: fmt.Sprintf("broker-%c", 'a'+s.IntN(s.brokers)), ID: s.IntN(queuesPerBroker)}
		p.line = fmt.Sprintf("%s-%d-%s-%d", p.topic, s.id, p.queue.Broker, p.queue.ID)
		p.selects = s.oneIn(2)
	}
	return p
}

func (s *sender) compose(mode producer.Mode, p placement) (*entry, *producer.Message) {
	e := &entry{mode: mode, topic: p.topic, line: p.line, queue: p.queue, size: 16 + s.IntN(200)}
	if s.oneIn(30) {
		e.size = pick(s.dice, 3<<10, 8<<10) // above a lowered size limit; compressed
	}
	if p.sequence != nil {
		e.sequence = &p.sequence.Sequence
	}
	m := s.book.open(e).message()
	m.ShardingKey = p.key
	if p.selects {
		m.Select = func([]route.Queue) (route.Queue, error) { return *p.queue, nil }
	} else {
		m.Queue = p.queue
	}
	if s.oneIn(20) && mode != producer.ModeBatch {
		m.Timeout = ms + s.upTo(50*ms)
	}
	return e, m
}

func (p placement) note(err error) error {
	if err != nil && p.sequence != nil {
		p.sequence.failed.Store(true)
	}
	return err
}

func (s *sender) send(ctx context.Context) {
	p := s.drawPlacement()
	e, m := s.compose(producer.ModeSync, p)
	result, err := s.producer.Send(ctx, m)
	clear(m.Body) // it is the caller's again
	s.book.returned(e, result, p.note(err))
}

func (s *sender) sendAsync(ctx context.Context) { s.sendAsyncTo(ctx, s.drawPlacement()) }

func (s *sender) sendBurst(ctx context.Context) {
	p := s.drawPlacement()
	for n := s.IntN(30); n > 0 && ctx.Err() == nil; n-- {
		s.sendAsyncTo(ctx, p)
	}
}

func (s *sender) sendAsyncTo(ctx context.Context, p placement) {
	e, m := s.compose(producer.ModeAsync, p)
	err := s.producer.SendAsync(ctx, m, func(result producer.Result, err error) {
		s.book.calledBack(e, result, p.note(err))
	})
	clear(m.Body)
	if err != nil {
		s.book.returned(e, producer.Result{}, p.note(err))
	}
}

func (s *sender) sendFuture(ctx context.Context) {
	p := s.drawPlacement()
	e, m := s.compose(producer.ModeFuture, p)
	future, err := s.producer.SendFuture(ctx, m)
	clear(m.Body)
	if err != nil {
		s.book.returned(e, producer.Result{}, p.note(err))
		return
	}
	cancels, after := s.oneIn(2), pick(s.dice, 0, s.upTo(20*ms))
	s.futures.Go(func() {
		if cancels {
			pause(context.Background(), after)
			e.withdrawn = future.Cancel()
		}
		result, err := future.Wait(context.Background())
		s.book.returned(e, result, p.note(err))
	})
}

func (s *sender) sendOneway(ctx context.Context) {
	p := s.drawPlacement()
	p.line, p.sequence = "", nil // placed, but not ordered
	e, m := s.compose(producer.ModeOneway, p)
	err := s.producer.SendOneway(ctx, m)
	clear(m.Body)
	s.book.returned(e, producer.Result{}, err)
}

func (s *sender) sendBatch(ctx context.Context) {
	p := s.drawPlacement()
	p.selects = false
	entries, messages := make([]*entry, 2+s.IntN(4)), []*producer.Message(nil)
	for i := range entries {
		e, m := s.compose(producer.ModeBatch, p)
		entries[i], e.batch, messages = e, entries, append(messages, m)
	}
	results, err := s.producer.SendBatch(ctx, messages)
	for i, result := range results {
		s.book.returned(entries[i], result, p.note(err))
	}
}

func (s *sender) sendInTransaction(ctx context.Context) {
	e, m := s.compose(producer.ModeTransaction, placement{topic: pick(s.dice, topics...)})
	decision := pick(s.dice, producer.Commit, producer.Commit, producer.Rollback)
	tx, err := s.producer.SendInTransaction(ctx, m, func(context.Context, producer.Result) (producer.Decision, error) {
		return decision, nil
	})
	e.tx = tx
	s.book.returned(e, tx.Result, err)
}

func (s *sender) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 20*ms)
	defer cancel()
	s.book.noteUntold(s.producer.Flush(ctx))
}
