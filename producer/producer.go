package producer

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

// Producer sends messages to one RocketMQ cluster. It is safe for concurrent use,
// shares nothing with other producers, and must be closed.
type Producer struct {
	config     *config
	ids        *protocol.IDSource
	compressor *compressor
	observer   *observer
	engine     *engine
	cluster    *cluster
	registrar  *registrar
	checker    *checker
	replies    replies
	tracer     *tracer   // nil unless tracing
	futures    sync.Pool // for borrowFuture
	refused    atomic.Int64

	// dialogs has a permit out for each transaction and request in progress, which
	// outlast their messages. Close takes them all.
	dialogs *semaphore.Weighted

	closing      context.Context // ends when Close is called
	beginClosing context.CancelFunc
	alive        context.Context // ends when Close has drained, or given up
	die          context.CancelFunc
	helpers      sync.WaitGroup // that run the user's hooks and checker
	quiet        chan struct{}  // closed when no more events can come
	closeCalled  atomic.Bool
	closed       chan struct{}
	closeErr     error
}

const allDialogs = math.MaxInt64

// New returns a producer that is ready to send. It checks its options and does
// not wait for the network; see [Producer.Ping] for that.
//
// Without [WithNameServers] or [WithResolver] it reads the environment's
// NAMESRV_ADDR, and fails if that is empty. A producer contacts only those
// nameservers and the brokers that they name.
func New(options ...Option) (*Producer, error) {
	c, err := newConfig(options)
	if err != nil {
		return nil, fmt.Errorf("producer: %w", err)
	}
	return start(c), nil
}

func start(c *config) *Producer {
	p := &Producer{
		config:     c,
		ids:        protocol.NewIDSource(),
		compressor: newCompressor(c.codec, c.compressFrom),
		observer:   newObserver(c),
		dialogs:    semaphore.NewWeighted(allDialogs),
		quiet:      make(chan struct{}),
		closed:     make(chan struct{}),
	}
	p.closing, p.beginClosing = context.WithCancel(context.Background())
	p.alive, p.die = context.WithCancel(context.Background())
	p.tracer = newTracer(c, p.observer)
	p.engine = newEngine(c, p.observer)
	p.checker = newChecker(p)
	p.cluster = newCluster(c, clusterEvents{
		connected: func(conn *remoting.Conn) { p.registrar.connected(conn) },
		lookedUp:  p.lookedUp,
		requests: remoting.Mux{
			protocol.CheckTransactionState: p.checker.enqueue,
			protocol.PushReply:             p.replies.receive,
		},
	})
	p.registrar = newRegistrar(p.cluster, c.checkedTopics)
	p.engine.cluster, p.engine.tracer = p.cluster, p.tracer

	go p.engine.run()
	p.registrar.start()
	p.checker.start()
	if p.observer.queue != nil {
		p.helpers.Go(func() { p.observer.run(p.quiet) })
	}
	return p
}

func (p *Producer) lookedUp(topic string, changed *route.Route) {
	if changed != nil {
		p.observer.routeChanged(topic, changed)
	}
	p.engine.inbox.post(func() { p.engine.lookedUp(topic, changed != nil) })
}

// Format keeps a producer's credentials and messages out of anything printed.
func (p *Producer) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "producer of the group %q", p.config.group)
}
