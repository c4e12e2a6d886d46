package ledger

import (
	"fmt"

	"github.com/liftoff/liftoff/producer"
)

// Tally shows how hard a run was.
type Tally struct {
	offered, acknowledged, retried, duplicated, inDoubt, inDoubtAndStored, notDelivered int
}

func (t *Tally) count(e *Entry, copies int) {
	o := e.Outcome()
	t.offered++
	if o.Attempts > 1 {
		t.retried++
	}
	if copies > 1 {
		t.duplicated++
	}
	switch {
	case e.acknowledged():
		t.acknowledged++
	case o.Err == nil:
	case producer.MaybeDelivered(o.Err):
		t.inDoubt++
		t.inDoubtAndStored += min(copies, 1)
	default:
		t.notDelivered++
	}
}

// Add counts another run too.
func (t *Tally) Add(more Tally) {
	t.offered += more.offered
	t.acknowledged += more.acknowledged
	t.retried += more.retried
	t.duplicated += more.duplicated
	t.inDoubt += more.inDoubt
	t.inDoubtAndStored += more.inDoubtAndStored
	t.notDelivered += more.notDelivered
}

func (t Tally) String() string {
	return fmt.Sprintf("%d messages: %d acknowledged, %d not delivered, %d in doubt (%d of them stored); %d retried, %d duplicated",
		t.offered, t.acknowledged, t.notDelivered, t.inDoubt, t.inDoubtAndStored, t.retried, t.duplicated)
}
