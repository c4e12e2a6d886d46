package outbox

import (
	"context"
	"maps"

	"github.com/liftoff/liftoff/producer"
)

// Hooks are optional funcs that watch an outbox; see [WithHooks]. The producer's own
// hooks see each message when it is relayed.
type Hooks struct {
	// BeforeAdd is called for each message, on the goroutine that adds it, before the
	// message is validated.
	BeforeAdd func(*BeforeAddEvent)
}

// BeforeAddEvent describes a message about to be stored. It is valid only until the
// hook returns.
type BeforeAddEvent struct {
	// Context is that of the call to Add.
	Context context.Context
	// Message is a shallow copy of the caller's, with ID set. It is for reading.
	Message producer.Message

	added map[string]string
}

// SetProperty sets a property on the stored copy of the message, over any of that name.
// An empty value is ignored, and a property that a message may not have fails the Add.
func (e *BeforeAddEvent) SetProperty(name, value string) {
	if value == "" {
		return
	}
	if e.added == nil {
		e.added = make(map[string]string)
	}
	e.added[name] = value
}

// beforeAdd runs hooks, and returns m's properties together with those that they set.
func beforeAdd(ctx context.Context, hooks []Hooks, m producer.Message) map[string]string {
	event := &BeforeAddEvent{Context: ctx, Message: m}
	for _, h := range hooks {
		if h.BeforeAdd != nil {
			h.BeforeAdd(event)
		}
	}
	if event.added == nil {
		return m.Properties
	}
	all := make(map[string]string, len(m.Properties)+len(event.added))
	maps.Copy(all, m.Properties)
	maps.Copy(all, event.added)
	return all
}
