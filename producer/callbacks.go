package producer

import (
	"sync"
	"sync/atomic"
)

const (
	maxCallbackWorkers = 32
	maxJobSize         = 1024
)

// callbacks is the pool that runs the users' done funcs. Its workers come and go
// with the work.
type callbacks struct {
	room   *room
	spare  sync.Pool   // of *[]callback
	behind atomic.Bool // whether jobs has any

	mu      sync.Mutex // guards what follows, every strand, and job.started
	jobs    []*job     // that a worker may join, oldest first
	workers int
}

type callback struct {
	done   func(Result, error)
	watch  *watch
	result Result
	err    error
}

// job is a run of callbacks that finished together. Several workers may share one
// that has no strand, so that a callback that blocks holds up no other.
type job struct {
	calls   *[]callback
	epoch   *epoch
	strand  *strand
	size    int64
	started bool
	claimed atomic.Int64
	ran     atomic.Int64
}

// strand runs the jobs of one pinned queue one at a time, in order.
type strand struct {
	busy    bool
	backlog []*job
}

func newCallbacks(r *room) *callbacks {
	return &callbacks{room: r, spare: sync.Pool{New: func() any { return new([]callback) }}}
}

func (c *callbacks) newJob(first *envelope) *job {
	return &job{calls: c.spare.Get().(*[]callback), epoch: first.epoch, strand: first.strand}
}

func (j *job) takes(v *envelope) bool {
	return j.epoch == v.epoch && j.strand == v.strand && len(*j.calls) < maxJobSize
}

func (c *callbacks) add(j *job) {
	j.size = int64(len(*j.calls))
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := j.strand; s != nil {
		if s.busy {
			s.backlog = append(s.backlog, j)
			return
		}
		s.busy = true
	}
	c.offer(j)
	c.hire()
}

// reinforce adds a worker if callbacks are still waiting for one.
func (c *callbacks) reinforce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.oldest() != nil {
		c.hire()
	}
}

func (c *callbacks) offer(j *job) {
	c.jobs = append(c.jobs, j)
	c.behind.Store(true)
}

func (c *callbacks) hire() {
	if c.workers < maxCallbackWorkers {
		c.workers++
		go c.work()
	}
}

// oldest returns the first job that has a callback for another worker, or nil.
func (c *callbacks) oldest() *job {
	for len(c.jobs) > 0 {
		if j := c.jobs[0]; !j.started || j.strand == nil && j.claimed.Load() < j.size {
			return j
		}
		c.jobs[0], c.jobs = nil, c.jobs[1:]
	}
	c.behind.Store(false)
	return nil
}

func (c *callbacks) work() {
	for j := c.join(); j != nil; j = c.join() {
		var ran int64
		for i := j.claimed.Add(1) - 1; i < j.size; i = j.claimed.Add(1) - 1 {
			call := &(*j.calls)[i]
			call.watch.report()
			if call.done != nil {
				call.done(call.result, call.err)
			}
			ran++
		}
		if ran > 0 && j.ran.Add(ran) == j.size {
			c.retire(j)
		}
	}
}

// join returns a job to work on, or nil to dismiss the worker.
func (c *callbacks) join() *job {
	c.mu.Lock()
	defer c.mu.Unlock()
	j := c.oldest()
	switch {
	case j == nil:
		c.workers--
	case !j.started: // freed first, so that a callback which sends finds room
		j.started = true
		c.room.free(space{callbacks: j.size})
	}
	return j
}

func (c *callbacks) retire(j *job) {
	clear(*j.calls)
	*j.calls = (*j.calls)[:0]
	c.spare.Put(j.calls)
	j.epoch.settle(j.size)

	if s := j.strand; s != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.busy = len(s.backlog) > 0; s.busy {
			c.offer(s.backlog[0])
			s.backlog[0], s.backlog = nil, s.backlog[1:]
		}
	}
}
