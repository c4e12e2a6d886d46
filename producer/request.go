package producer

import (
	"context"
	"math"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// maxAttempt is the longest wait for one answer.
const maxAttempt = 30 * time.Second

// request is one attempt, for one or more messages.
type request struct {
	target
	lane      *lane
	class     class
	envelopes []*envelope // nil where one has finished or gone its way
	left      int         // that are not nil
	size      int
	async     int // of envelopes, which count in the broker's window
	load      int // of that window, with them
	start     time.Time
	patience  time.Duration // the least among those that could move on
	turn      node[request] // listed while it holds a place at its broker
}

// send cuts a request from l and hands it to the target's connection.
func (e *engine) send(l *lane, to target) {
	r := &request{target: to, lane: l, start: e.now, patience: math.MaxInt64}
	r.envelopes, r.size = e.cut(l, to.link.window.room(e.now), l.pinned() || l.rank(to.link) > 0)
	r.class, r.left = r.envelopes[0].class, len(r.envelopes)
	messages := 0
	for i, v := range r.envelopes {
		if v.attempts++; v.attempts > 1 {
			e.counts.Retries += int64(v.messages)
		}
		v.current, v.seats = r, append(v.seats, seat{r, i})
		r.patience = min(r.patience, v.patience)
		messages += v.messages
		if !v.mode.blocks() {
			r.async++
		}
	}
	if !l.pinned() {
		l.topic.picker.Count(to.index, messages)
	}
	e.counts.Requests++
	e.occupy(r)

	ended := func(response *remoting.Frame, err error) {
		latency := time.Since(r.start)
		e.inbox.post(func() { e.ended(r, messages, latency, response, err) })
	}
	if err := e.transmit(r, ended); err != nil {
		ended(nil, err)
	}
}

// transmit either returns an error or has ended called, and never waits.
func (e *engine) transmit(r *request, ended func(*remoting.Frame, error)) error {
	f := e.encode(r)
	defer clear(f.Pieces)
	e.cluster.stamp(&f)
	if !r.class.oneway {
		return r.conn.CallAsync(e.noWait, &f, maxAttempt, ended)
	}
	e.sentOneway = true
	err := r.conn.Oneway(e.noWait, &f, func(err error) { ended(nil, err) })
	if err == nil {
		for _, v := range r.envelopes {
			e.handedOver(v, r)
		}
	}
	return err
}

func (e *engine) encode(r *request) remoting.Frame {
	header := protocol.SendRequest{
		Group:   e.cluster.group,
		Topic:   r.lane.topic.wireName,
		Broker:  r.queue.Broker,
		QueueID: r.queue.ID,
		SysFlag: r.class.sysFlag,
		BornAt:  e.now.UnixMilli(),
		Batch:   len(r.envelopes) > 1 || r.class.shape == wholeBatch,
	}
	f := remoting.Frame{Code: protocol.SendMessageV2, Body: r.envelopes[0].data}
	e.pieces = e.pieces[:0]
	for _, v := range r.envelopes[1:] {
		e.pieces = append(e.pieces, v.data)
	}
	f.Pieces = e.pieces
	switch {
	case !header.Batch:
		entry, _, _ := protocol.NextEntry(f.Body) // we encoded it
		header.Flag, header.Properties, f.Body = entry.Flag, string(entry.Properties), entry.Body
	case e.config.credentials == nil:
		// The ACL of 4.9 checks no rights for this code, so a signed batch keeps the
		// other. The header's field, not the code, makes a body a batch.
		f.Code = protocol.SendBatchMessage
	}
	if v := r.envelopes[0]; r.class.shape == wholeBatch && e.config.fifoTopics[v.topicName] {
		// A proxy tells a FIFO message by its request's header.
		header.Properties = string(protocol.AppendProperty(nil, protocol.PropShardingKey, v.key))
	}
	f.Fields = header.Fields()
	return f
}

// occupy gives r its place at the broker and in its lane.
func (e *engine) occupy(r *request) {
	e.requests.pushBack(&r.turn, r)
	r.lane.inFlight++
	if !r.class.oneway {
		r.link.inFlight++
		r.link.window.load += r.async
		r.load = r.link.window.load
		r.link.health.Begin(e.now)
	}
}

// unseat takes an envelope out of a request. The last one frees the request's
// place, so that a reply that was lost holds nothing up.
//
// That keeps an ordered lane in order: its messages never leave a request for
// another, so each one in r has by then been answered or reported in doubt.
func (e *engine) unseat(s seat) {
	r := s.request
	r.envelopes[s.index] = nil
	if r.left--; r.left > 0 {
		return
	}
	r.turn.leave()
	r.lane.inFlight--
	e.wake(r.lane)
	if !r.class.oneway {
		r.link.inFlight--
		r.link.window.load -= r.async
		r.link.health.End()
	}
}

// noWait returns a context that has ended, which asks for room without waiting.
func noWait() context.Context {
	ctx, cancel := context.WithDeadline(context.Background(), time.Time{})
	cancel()
	return ctx
}
