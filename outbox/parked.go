package outbox

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/liftoff/liftoff/producer"
)

// parkedPage is small because each row has its body.
const parkedPage = 32

// ParkedMessage is a message that was refused for what it is: invalid, too large or
// unsupported. It holds up the later messages of its key until it is retried or discarded.
type ParkedMessage struct {
	// Message is as it was added, with its ID.
	producer.Message
	// AddedAt is on the database's clock.
	AddedAt time.Time
	// Reason is the start of the error's text.
	Reason string
}

// Parked yields the parked messages, oldest first, and ends after any error. It holds no
// connection while it yields, so the loop may call [Outbox.Retry] and [Outbox.Discard].
func (o *Outbox) Parked(ctx context.Context) iter.Seq2[ParkedMessage, error] {
	return func(yield func(ParkedMessage, error) bool) {
		if err := o.eachParked(ctx, func(m ParkedMessage) bool { return yield(m, nil) }); err != nil {
			yield(ParkedMessage{}, failed("list parked messages", err))
		}
	}
}

func (o *Outbox) eachParked(ctx context.Context, yield func(ParkedMessage) bool) error {
	if err := o.store.CheckVersion(ctx); err != nil {
		return err
	}
	for after := int64(0); ; {
		rows, err := o.store.ListParked(ctx, parkedPage, after)
		for _, row := range rows {
			m, _ := row.Message() // a damaged row says so in its reason
			if !yield(ParkedMessage{Message: m, AddedAt: time.UnixMilli(row.AddedAt), Reason: row.Reason}) {
				return nil
			}
			after = row.ID
		}
		if len(rows) < parkedPage {
			return err
		}
	}
}

// Retry has the relay send the parked message with that id again, and then the rest of
// its key. If it is refused again it is parked again. Without such a message, the error
// is [ErrNotParked].
func (o *Outbox) Retry(ctx context.Context, id string) error {
	return failed("retry", o.changeParked(ctx, id, o.store.Unpark))
}

// Discard deletes the parked message with that id, and lets the rest of its key go on.
// Without such a message, the error is [ErrNotParked].
func (o *Outbox) Discard(ctx context.Context, id string) error {
	return failed("discard", o.changeParked(ctx, id, o.store.DeleteParked))
}

func (o *Outbox) changeParked(ctx context.Context, id string, change func(context.Context, string) (bool, error)) error {
	if err := o.store.CheckVersion(ctx); err != nil {
		return err
	}
	found, err := change(ctx, id)
	if err == nil && !found {
		return fmt.Errorf("%.64q: %w", id, ErrNotParked)
	}
	return err
}
