package producer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// The back-off before a retry at the same broker doubles with each attempt.
const (
	minBackOff = 40 * time.Millisecond
	maxBackOff = 400 * time.Millisecond
)

// receipt is a broker's word that it stored the messages of a request.
type receipt struct {
	protocol.SendResponse
	endpoint remoting.Endpoint
}

// ended takes the end of r, on time or late: a response, a failure, or neither
// for a oneway request that was written.
func (e *engine) ended(r *request, messages int, latency time.Duration, response *remoting.Frame, err error) {
	var stored *receipt
	if response != nil {
		stored, err = readReceipt(response, r.link.endpoint)
	}
	if e.observer.watchesAttempts {
		e.observer.attemptEnded(AttemptEvent{Queue: r.queue, Addr: r.link.endpoint.Addr, Messages: messages, Duration: latency, Err: err})
	}
	e.assess(r, latency, err)
	switch {
	case stored != nil:
		e.stored(r, stored, err)
	case err != nil:
		e.refused(r, err)
	default:
		for _, v := range r.envelopes {
			if v != nil {
				e.finish(v, &outcome{})
			}
		}
	}
}

// readReceipt returns both a receipt and an error for messages that are stored
// but not durable.
func readReceipt(response *remoting.Frame, endpoint remoting.Endpoint) (*receipt, error) {
	refusal := answerError(response)
	if refusal != nil && !errors.Is(refusal, ErrNotDurable) {
		return nil, refusal
	}
	header, err := protocol.ParseSendResponse(response.Fields)
	if err != nil {
		return nil, fmt.Errorf("reading the acknowledgement: %w", err)
	}
	return &receipt{header, endpoint}, refusal
}

func (e *engine) stored(r *request, stored *receipt, notDurable error) {
	o := outcome{receipt: stored, result: Result{Queue: r.queue, Offset: -1, RecallHandle: stored.RecallHandle}}
	o.result.Queue.ID = stored.QueueID
	placed := !r.class.delayed && r.class.sysFlag&protocol.FlagPrepared == 0
	offsetIDs := stored.OffsetIDs
	for i, v := range r.envelopes {
		o.result.OffsetID, offsetIDs, _ = strings.Cut(offsetIDs, ",")
		if placed {
			o.result.Offset = stored.Offset + int64(i)
		}
		switch {
		case v == nil:
		case notDurable == nil:
			e.finish(v, &o)
		default:
			e.notDurable(v, r, o, notDurable)
		}
	}
}

func (e *engine) notDurable(v *envelope, r *request, o outcome, err error) {
	v.remember(r.link, err)
	o.err = v.failure(e.now, err)
	// A second half message would only be committed as a duplicate.
	if !e.config.retryNotDurable || v.mode == ModeTransaction {
		e.finish(v, &o)
		return
	}
	v.fallback, v.doubt = &o, true
	switch {
	case !e.leave(v, r):
	case v.retries > 0 && e.hasAlternative(r, maxAttempt):
		v.retries--
		e.retryElsewhere(v, r, 0)
	default:
		e.finish(v, &o)
	}
}

// refused retries or fails the messages of a request that did not store them, or
// may not have.
func (e *engine) refused(r *request, err error) {
	action, maybeStored := judge(err)
	answer := brokerAnswer(err)
	split := len(r.envelopes) > 1 && answer != nil && answer.BlamesBatch()
	if split {
		t := r.lane.topic
		t.batchBytes, t.shrunkAt = min(t.batchBytes, r.size/2), e.now
	}
	if r.class.oneway && maybeStored {
		action = giveUp
	}
	jitter := 0.5 + rand.Float64()/2 // one for all, so that the batch stays together

	var again []*envelope
	for _, v := range r.envelopes {
		if v == nil {
			continue
		}
		v.doubt = v.doubt || maybeStored
		if !e.leave(v, r) {
			continue
		}
		if split {
			again = append(again, v)
			continue
		}
		v.remember(r.link, err)
		if action == retry {
			v.retries--
		}
		rest := time.Duration(jitter * float64(min(minBackOff<<min(v.attempts-1, 8), maxBackOff)))
		switch {
		case action == giveUp || v.retries < 0:
			e.fail(v, err)
		case r.lane.pinned():
			v.notBefore, again = e.now.Add(rest), append(again, v)
		default:
			e.retryElsewhere(v, r, rest)
		}
	}
	e.putBack(again, r.lane)
}

// leave takes v out of r, which has ended, and reports whether v was still
// waiting for it rather than trying elsewhere.
func (e *engine) leave(v *envelope, r *request) bool {
	i := slices.IndexFunc(v.seats, func(s seat) bool { return s.request == r })
	e.unseat(v.seats[i])
	v.seats = slices.Delete(v.seats, i, i+1)
	if v.current != r {
		return false
	}
	v.current = nil
	return true
}

// retryElsewhere sends v at once to a healthy broker other than r's, or after rest
// to any.
func (e *engine) retryElsewhere(v *envelope, r *request, rest time.Duration) {
	v.current, v.notBefore = nil, e.now.Add(rest)
	e.enqueue(v, v.topic.freeLane(v, r.link.endpoint.Name))
}

// reconsider moves on those of r's messages that have waited long enough, if
// another broker is answering promptly. They keep their seats, so a late
// acknowledgement still completes them.
func (e *engine) reconsider(r *request) {
	waited := e.now.Sub(r.start)
	if waited < max(r.patience, 2*r.link.latency()) || r.class.oneway || !e.hasAlternative(r, waited) {
		return
	}
	moved := false
	r.patience = maxAttempt
	for _, v := range r.envelopes {
		switch {
		case v == nil || v.current != r || v.retries == 0:
		case waited < v.patience:
			r.patience = min(r.patience, v.patience)
		default:
			moved = true
			v.retries--
			v.remember(r.link, remoting.ErrTimeout)
			e.retryElsewhere(v, r, minBackOff)
		}
	}
	if moved {
		e.blame(r.link, remoting.ErrTimeout)
	}
}

// hasAlternative reports whether r's messages are free to move, and a healthy
// broker other than theirs answers within latency.
func (e *engine) hasAlternative(r *request, latency time.Duration) bool {
	return !r.lane.pinned() && slices.ContainsFunc(r.lane.topic.writable, func(k *link) bool {
		return k != r.link && k.rank() == 0 && r.lane.suits(k) && k.latency() < latency
	})
}
