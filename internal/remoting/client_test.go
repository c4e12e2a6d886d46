package remoting_test

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

// countingDialer counts dials, which wait until gate is closed if there is one.
type countingDialer struct {
	dials atomic.Int32
	gate  chan struct{}
}

func (d *countingDialer) count() int { return int(d.dials.Load()) }

func (d *countingDialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	d.dials.Add(1)
	if d.gate != nil {
		select {
		case <-d.gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

var _ = onBothTransports("A client", func(base remoting.Config) {
	var (
		dialer *countingDialer
		config remoting.ClientConfig
		held   <-chan *remoting.Request
		server *remoting.Server
		target remoting.Endpoint
	)
	BeforeEach(func() {
		dialer = new(countingDialer)
		config = remoting.ClientConfig{Config: base, Dial: dialer.dial}
		var hold remoting.Handler
		hold, held = holding()
		server = serve(base, remoting.Mux{0: echo, 11: hold}.Serve)
		target = at(server.Addr())
	})
	// occupy leaves a call pending on the connection that the client picks.
	occupy := func(client *remoting.Client) (*remoting.Conn, *remoting.Request) {
		GinkgoHelper()
		conn := must(client.Conn(bounded(), target))
		start(conn, &remoting.Frame{Code: 11}, 0)
		return conn, nextOf(held)
	}

	It("dials when first asked, and once however many callers wait", func() {
		dialer.gate = make(chan struct{})
		client, ctx := newClient(config), bounded()
		Expect(client.Ready(target)).To(BeNil())
		Expect(dialer.count()).To(BeZero())

		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() {
				defer GinkgoRecover()
				Expect(client.Call(ctx, target, saying("hi"))).To(says("hi"))
			})
		}
		Eventually(dialer.count).ShouldNot(BeZero())
		close(dialer.gate)
		callers.Wait()
		Expect(dialer.count()).To(Equal(1))
		Expect(client.Ready(target)).To(HaveField("Endpoint()", target))
	})

	It("lets one caller give up on a dial that others still want", func() {
		dialer.gate = make(chan struct{})
		client := newClient(config)
		Expect(client.Conn(ended(), target)).Error().To(unsent(context.Canceled))
		close(dialer.gate)
		Expect(client.Call(bounded(), target, saying("hi"))).To(says("hi"))
		Expect(dialer.count()).To(Equal(1))
	})

	It("gives up on a dial after its time-out", func() {
		dialer.gate, config.DialTimeout = make(chan struct{}), time.Millisecond
		Expect(newClient(config).Conn(context.Background(), target)).Error().To(unsent(context.DeadlineExceeded))
	})

	It("reports a dial's time-out alike if the socket notices it first", func() {
		config.Dial = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}
		}
		Expect(newClient(config).Conn(bounded(), target)).Error().To(And(unsent(context.DeadlineExceeded), MatchError(os.ErrDeadlineExceeded)))
	})

	It("reports a failed dial as unsent, and dials again for the next caller", func() {
		refused := errors.New("refused")
		config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			if dialer.dials.CompareAndSwap(0, 1) {
				return nil, refused
			}
			return dialer.dial(ctx, network, addr)
		}
		client := newClient(config)
		Expect(client.Call(bounded(), target, saying("hi"))).Error().To(unsent(refused))
		Expect(client.Call(bounded(), target, saying("hi"))).To(says("hi"))
	})

	It("lets OnConnect queue a request ahead of every caller's", func() {
		config.OnConnect = func(conn *remoting.Conn) { _ = conn.Oneway(ended(), saying("heartbeat"), nil) }
		listener := listen()
		start(must(newClient(config).Conn(bounded(), at(listener.Addr()))), saying("send"), 0)
		peer := newPeer(must(listener.Accept()))
		Expect(peer.receive()).To(says("heartbeat"))
		Expect(peer.receive()).To(says("send"))
	})

	It("keeps apart the brokers that share an address", func() {
		client := newClient(config)
		a := must(client.Conn(bounded(), remoting.Endpoint{Name: "a", Addr: target.Addr}))
		Expect(client.Conn(bounded(), remoting.Endpoint{Name: "b", Addr: target.Addr})).NotTo(BeIdenticalTo(a))
	})

	It("replaces a connection that the server dropped", func() {
		client := newClient(config)
		_, request := occupy(client)
		request.Conn.Close()
		Eventually(client.Conns).Should(BeEmpty())
		Expect(client.Call(bounded(), target, saying("again"))).To(says("again"))
	})

	It("hands out a retired connection no more", func() {
		client := newClient(config)
		old, _ := occupy(client)
		old.Retire()
		Expect(client.Conn(bounded(), target)).NotTo(BeIdenticalTo(old))
		Expect(old.Context().Err()).To(Succeed())
	})

	It("fills a pool to its minimum, and spreads calls over it", func() {
		config.MinConns, config.MaxConns = 3, 5
		client := newClient(config)
		must(client.Conn(bounded(), target))
		Eventually(client.Conns).Should(HaveLen(3))

		used := make(map[*remoting.Conn]int)
		for range 6 {
			conn, _ := occupy(client)
			used[conn]++
		}
		Expect(used).To(And(HaveLen(3), HaveEach(2)))
		Expect(dialer.count()).To(Equal(3))
	})

	It("does not dial on and on for its minimum when each connection is dropped", func() {
		config.MinConns, config.OnConnect = 3, (*remoting.Conn).Close
		must(newClient(config).Conn(bounded(), target))
		Consistently(dialer.count).Should(BeNumerically("<=", 3))
	})

	It("grows a pool only while it is saturated, and up to its maximum", func() {
		config.MaxCalls, config.MaxConns = 2, 2
		client := newClient(config)
		first, _ := occupy(client)
		occupy(client)
		Expect(dialer.count()).To(Equal(1))

		Eventually(client.Ready).WithArguments(target).ShouldNot(BeIdenticalTo(first))
		occupy(client)
		occupy(client)
		Expect(client.Ready(target).Saturated()).To(BeTrue())
		Consistently(dialer.count).Should(Equal(2))
	})

	It("closes a connection that goes unused, and dials again when asked", func() {
		config.IdleTimeout = 20 * time.Millisecond
		client := newClient(config)
		idle := must(client.Conn(bounded(), target))
		Eventually(idle.Context().Done()).Should(BeClosed())
		Eventually(server.Conns).Should(BeEmpty())
		Expect(client.Conn(bounded(), target)).NotTo(BeIdenticalTo(idle))
	})

	Context("when closed", func() {
		It("has failed its pending calls, and takes no more", func() {
			client := newClient(config)
			pending := start(must(client.Conn(bounded(), target)), &remoting.Frame{Code: 11}, 0)
			nextOf(held)

			client.Close()
			Expect(pending).To(failed(inDoubt(remoting.ErrClosed)))
			Expect(client.Call(bounded(), target, saying("hi"))).Error().To(unsent(remoting.ErrClosed))
			Eventually(server.Conns).Should(BeEmpty())
		})

		It("says so to those who wait for a dial", func() {
			dialer.gate = make(chan struct{})
			client, ctx, waiter := newClient(config), bounded(), make(chan error, 1)
			go func() {
				_, err := client.Conn(ctx, target)
				waiter <- err
			}()
			Eventually(dialer.count).Should(Equal(1))
			client.Close()
			Eventually(waiter).Should(Receive(unsent(remoting.ErrClosed)))
		})
	})
})
