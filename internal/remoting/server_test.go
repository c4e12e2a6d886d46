package remoting_test

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

// faultyListener fails as many accepts as failures says.
type faultyListener struct {
	net.Listener
	failures atomic.Int32
}

func (l *faultyListener) Accept() (net.Conn, error) {
	if l.failures.Add(-1) >= 0 {
		return nil, errors.New("too many open files")
	}
	return l.Listener.Accept()
}

var _ = onBothTransports("A server", func(config remoting.Config) {
	config.Handler = echo

	It("lets the connection after its limit wait, and serves it when another ends", func() {
		server := serveOn(listen(), remoting.ServerConfig{Config: config, MaxConns: 2})
		first, second := connect(config, server.Addr()), connect(config, server.Addr())
		Expect(second.Call(bounded(), saying("second"))).To(says("second"))
		third := start(connect(config, server.Addr()), saying("third"), 0)
		Consistently(third).ShouldNot(Receive())

		first.Close()
		Eventually(third).Should(answered("third"))
		Expect(server.Conns()).To(HaveLen(2))
	})

	It("has no limit when given a negative one", func() {
		server := serveOn(listen(), remoting.ServerConfig{Config: config, MaxConns: -1})
		for range 3 {
			Expect(connect(config, server.Addr()).Call(bounded(), saying("in"))).To(says("in"))
		}
	})

	It("serves only its old connections while paused, and the new ones on resuming", func() {
		server := serve(config, echo)
		old := connect(config, server.Addr())
		Eventually(server.Conns).Should(HaveLen(1))

		server.Pause()
		waiting := start(connect(config, server.Addr()), saying("new"), 0)
		Expect(old.Call(bounded(), saying("old"))).To(says("old"))
		Consistently(waiting).ShouldNot(Receive())

		server.Resume()
		Eventually(waiting).Should(answered("new"))
	})

	It("drops the waiting connections when closed while paused", func() {
		server := serve(config, echo)
		server.Pause()
		waiting := start(connect(config, server.Addr()), saying("new"), 0)
		server.Close()
		Eventually(waiting).Should(failed(MatchError(remoting.ErrClosed)))
	})

	It("goes on accepting after errors", func() {
		listener := &faultyListener{Listener: listen()}
		listener.failures.Store(2)
		server := serveOn(listener, remoting.ServerConfig{Config: config})
		Expect(connect(config, server.Addr()).Call(bounded(), saying("in"))).To(says("in"))
	})

	It("reads a request that comes a byte at a time", func() {
		peer := dialAsPeer(serve(config, echo))
		for _, b := range must(saying("slowly").Append(nil)) {
			must(peer.Write([]byte{b}))
		}
		Expect(peer.receive()).To(says("slowly"))
	})

	Context("with a client that misbehaves", func() {
		const misbehave = 1 // a request code
		var (
			bystander *remoting.Conn
			offender  peer
		)
		serveOffender := func(handler remoting.Handler) {
			GinkgoHelper()
			server := serve(config, remoting.Mux{0: echo, misbehave: handler}.Serve)
			bystander, offender = connect(config, server.Addr()), dialAsPeer(server)
		}
		expectBystanderServed := func() {
			GinkgoHelper()
			Expect(bystander.Call(bounded(), saying("unharmed"))).To(says("unharmed"))
		}

		It("drops one that sends garbage", func() {
			serveOffender(echo)
			must(offender.Write([]byte("GET / HTTP/1.1\r\n\r\n")))
			Expect(offender.next()).Error().To(And(HaveOccurred(), Not(MatchError(os.ErrDeadlineExceeded))))
			expectBystanderServed()
		})

		It("holds back or drops one that floods a stuck handler", func() {
			hold, held := holding()
			serveOffender(func(r *remoting.Request) {
				hold(r)
				<-r.Context().Done()
			})
			offender.send(&remoting.Frame{Code: misbehave})
			stuck := nextOf(held).Context()

			if heldBack := flood(offender, 48<<20); !heldBack {
				Eventually(stuck.Done()).Should(BeClosed())
				Expect(context.Cause(stuck)).To(MatchError(ContainSubstring("faster than it is served")))
			}
			expectBystanderServed()
		})

		It("stops serving one that reads no answers, until it does", func() {
			const requests = 32
			var served atomic.Int32
			serveOffender(func(r *remoting.Request) {
				served.Add(1)
				r.Reply(ofSize(1 << 20))
			})
			for range requests {
				offender.send(&remoting.Frame{Code: misbehave})
			}
			expectBystanderServed()
			Eventually(served.Load).ShouldNot(BeZero())
			Consistently(served.Load).Should(BeNumerically("<", requests/2))

			for range requests {
				Expect(offender.receive().IsResponse()).To(BeTrue())
			}
		})

		It("drops one that lets 64 MiB of later answers pile up", func() {
			hold, held := holding()
			serveOffender(hold)
			requests := make([]*remoting.Request, 7)
			for i := range requests {
				offender.send(&remoting.Frame{Code: misbehave})
				requests[i] = nextOf(held)
			}
			answer := ofSize(15 << 20)
			requests[0].Reply(answer)
			must(offender.Read(make([]byte, 1))) // the writer is now stuck on that one
			for _, r := range requests[1:] {
				r.Reply(answer)
			}
			Expect(context.Cause(requests[0].Context())).To(MatchError(ContainSubstring("stopped reading")))
			expectBystanderServed()
		})
	})
})

// flood writes up to limit bytes of requests, and reports whether it was held
// back by a socket that stayed full.
func flood(p peer, limit int) (heldBack bool) {
	GinkgoHelper()
	data := must(ofSize(64 << 10).Append(nil))
	for sent := 0; sent < limit; sent += len(data) {
		Expect(p.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))).To(Succeed())
		if _, err := p.Write(data); err != nil {
			return errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return false
}
