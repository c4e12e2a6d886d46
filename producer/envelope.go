package producer

import (
	"slices"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/route"
)

// maxHistory is how many failed attempts an error lists.
const maxHistory = 8

// envelope is a message, or an explicit batch, on its way. The sender fills it
// and hands it to the engine, which alone touches it afterwards and recycles it
// when it has finished.
type envelope struct {
	topicName string
	id        string
	mode      Mode
	data      []byte // batch entries, ready for the wire
	messages  int    // in data
	class     class
	key       string
	queue     route.Queue // has no Broker unless one was given or selected
	selection *selection  // nil unless Select waits for the route
	turn      turn

	start    time.Time // an async message gets it from the engine, to spare a clock call
	budget   time.Duration
	patience time.Duration // with one broker, while another could take over
	retries  int           // left

	done   func(Result, error)
	future *Future
	watch  *watch
	traces []protocol.PubTrace
	epoch  *epoch

	topic     *topic
	hold      *hold
	strand    *strand        // nil unless its callback must wait its turn
	live      node[envelope] // among all that are unfinished
	waiting   node[envelope] // in a lane, or to be placed in one
	notBefore time.Time      // when its back-off ends

	current  *request // the one whose answer it waits for
	seats    []seat   // in every request that could still store it
	oneSeat  [1]seat  // backs seats, which rarely has more
	attempts int
	history  []Attempt
	doubt    bool     // an attempt that has ended may have stored it
	fallback *outcome // stored but not durable, for when nothing better comes
}

// class is what the messages of one request must have in common.
type class struct {
	sysFlag int32
	shape   shape
	oneway  bool
	delayed bool
	timer   bool // needs RocketMQ 5
}

type shape uint8

const (
	batchable shape = iota
	alone
	wholeBatch
)

// seat is an envelope's place in a request.
type seat struct {
	request *request
	index   int
}

func (v *envelope) reset() {
	*v = envelope{data: v.data[:0]}
	v.seats = v.oneSeat[:0]
}

// reserve empties data and makes it hold size bytes. It gives up a recycled
// buffer that is much larger, since the buffer's bound counts only what is used.
func (v *envelope) reserve(size int) {
	if cap(v.data) < size || cap(v.data) > 2*size+512 {
		v.data = slices.Grow([]byte(nil), size)
	}
}

func (v *envelope) pinned() bool { return v.key != "" || v.queue.Broker != "" || v.selection != nil }

func (v *envelope) deadline() time.Time { return v.start.Add(v.budget) }

// wantsCallback reports whether the outcome goes to the callback pool.
func (v *envelope) wantsCallback() bool {
	return v.mode == ModeAsync && (v.done != nil || v.watch != nil)
}

func (v *envelope) remember(k *link, err error) {
	if len(v.history) == maxHistory {
		v.history = slices.Delete(v.history, 0, 1)
	}
	v.history = append(v.history, k.attempt(err))
}

// failure returns the error for giving up on v now.
func (v *envelope) failure(now time.Time, cause error) *SendError {
	failure := &SendError{Topic: v.topicName, Attempts: v.history, Err: cause, maybeStored: v.doubt || len(v.seats) > 0}
	if !v.start.IsZero() {
		failure.Elapsed = now.Sub(v.start)
	}
	return failure
}
