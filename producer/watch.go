package producer

import (
	"cmp"
	"context"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/producer/internal/batch"
)

// watch follows one message for the send hooks and the trace. Most messages have
// none, and a nil watch does nothing.
type watch struct {
	producer *Producer
	event    AfterSendEvent
	trace    *protocol.PubTrace  // nil unless it is traced
	done     func(Result, error) // the callback of an async message, if any
}

// watch runs the BeforeSend hooks, and returns what they left. m is a copy so that
// the caller's message need not be on the heap.
func (p *Producer) watch(ctx context.Context, m Message, id string, mode Mode) (*watch, *BeforeSendEvent) {
	m.ID = id
	namespace := cmp.Or(p.config.cluster.Namespace, p.config.cluster.NamespaceV2)
	start, before := time.Now(), &BeforeSendEvent{Context: ctx, Message: m, Mode: mode, ClientID: p.cluster.ID, Namespace: namespace}
	for _, h := range p.config.hooks {
		if h.BeforeSend != nil {
			h.BeforeSend(before)
		}
	}
	w := &watch{producer: p, event: AfterSendEvent{Context: before.Context, Topic: m.Topic, Mode: mode, Start: start}}
	if p.tracer.follows(&m, mode) {
		w.trace = p.tracer.begin(&m, mode, id)
	}
	return w, before
}

// stop notes the outcome, for a later call to report. It runs no user's code.
func (w *watch) stop(result Result, err error, o *batch.Outcome) {
	if w == nil {
		return
	}
	end := time.Now()
	if o.At != 0 { // The wait for a callback's turn does not count.
		end = w.producer.engine.Time(o.At)
	}
	w.event.Duration, w.event.Result, w.event.Err = end.Sub(w.event.Start), result, err
	if o.Stored {
		w.event.Addr = o.Addr
	} else if err != nil && len(o.History) > 0 {
		w.event.Addr = o.History[len(o.History)-1].Addr
	}
	if w.trace != nil && o.Stored {
		w.producer.tracer.stored(w.trace, result.OffsetID, o, w.event.Start, w.event.Duration)
	}
}

// report runs the AfterSend hooks.
func (w *watch) report() {
	if w == nil {
		return
	}
	for _, h := range w.producer.config.hooks {
		if h.AfterSend != nil {
			h.AfterSend(w.event)
		}
	}
}

// end is stop and report, for a caller that may run the hooks itself.
func (w *watch) end(result Result, err error, o *batch.Outcome) {
	w.stop(result, err, o)
	w.report()
}

// Report ends an async message, on the pool of callbacks. Its callback runs even if
// a hook ends the goroutine.
func (w *watch) Report(r *batch.Record, index int, o *batch.Outcome) {
	result, err := resultOf(r.ID, index, o), errorOf(r, o)
	if w.done != nil {
		defer w.done(result, err)
	}
	w.end(result, err, o)
}
