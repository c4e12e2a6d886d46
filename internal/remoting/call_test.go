package remoting_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

var _ = onBothTransports("A call", func(config remoting.Config) {
	It("carries its header and body, with the sender's language and version", func() {
		config := config
		config.Language, config.Version = remoting.Go, 479
		conn, peer := connectToPeer(config)
		request := &remoting.Frame{Code: 310, Fields: remoting.Fields{{Key: "b", Value: "订单"}}, Body: []byte("hi")}
		done := start(conn, request, 0)
		request.Body[0] = '!' // the request is the caller's again

		got := peer.receive()
		Expect(got).To(And(says("hi"), HaveField("Code", 310), HaveField("Fields", request.Fields),
			HaveField("Language", remoting.Go), HaveField("Version", 479), HaveField("Flag", BeZero())))
		_, known := conn.PeerVersion()
		Expect(known).To(BeFalse())

		response := responseTo(got, "ho")
		response.Version = 409
		peer.send(response)
		Eventually(done).Should(answered("ho"))
		version, _ := conn.PeerVersion()
		Expect(version).To(Equal(409))
	})

	It("gets its own response when responses come out of order", func() {
		conn, peer := connectToPeer(config)
		first, second := start(conn, saying("1"), 0), start(conn, saying("2"), 0)
		a, b := peer.receive(), peer.receive()

		peer.answer(b, "for 2")
		Eventually(second).Should(answered("for 2"))
		Expect(first).NotTo(Receive())
		peer.answer(a, "for 1")
		Eventually(first).Should(answered("for 1"))
	})

	It("gets its own response among many concurrent callers", func() {
		conn, ctx := connect(config, serve(config, echo).Addr()), bounded()
		var callers sync.WaitGroup
		for caller := range 32 {
			callers.Go(func() {
				defer GinkgoRecover()
				for i := range 30 {
					text := strconv.Itoa(caller*100 + i)
					Expect(conn.Call(ctx, saying(text))).To(says(text))
				}
			})
		}
		callers.Wait()
	})

	It("is not disturbed by late, repeated or unknown responses", func() {
		conn, peer := connectToPeer(config)
		late := start(conn, saying("late"), time.Millisecond)
		Eventually(late).Should(failed(inDoubt(remoting.ErrTimeout)))
		once, last := start(conn, saying("once"), 0), start(conn, saying("last"), 0)
		a, b, c := peer.receive(), peer.receive(), peer.receive()

		peer.answer(a, "late")
		peer.answer(b, "once")
		peer.answer(b, "twice")
		peer.answer(&remoting.Frame{Opaque: -5}, "unknown")
		peer.answer(c, "last")

		Eventually(last).Should(answered("last"))
		Expect(once).To(answered("once"))
		Expect(once).NotTo(Receive())
		Expect(late).NotTo(Receive())
	})

	It("is not answered by the peer's request of the same number", func() {
		conn, peer := connectToPeer(config)
		done := start(conn, saying("mine"), 0)
		request := peer.receive()

		peer.send(&remoting.Frame{Code: 39, Opaque: request.Opaque})
		Expect(peer.receive()).To(And(HaveField("IsResponse()", true), HaveField("Code", 3)))
		peer.answer(request, "yours")
		Eventually(done).Should(answered("yours"))
	})

	It("reads a response that is split at any byte", func() {
		conn, peer := connectToPeer(config)
		size := len(must(responseTo(saying(""), "split").Append(nil)))
		for cut := 1; cut < size; cut++ {
			before, split := start(conn, saying(""), 0), start(conn, saying(""), 0)
			whole := must(responseTo(peer.receive(), "whole").Append(nil))
			data := must(responseTo(peer.receive(), "split").Append(nil))

			// The answer to the first shows that the reader has met the cut.
			must(peer.Write(append(whole, data[:cut]...)))
			Eventually(before).Should(answered("whole"))
			must(peer.Write(data[cut:]))
			Eventually(split).Should(answered("split"))
		}
	})

	It("carries a frame of nearly 16 MiB both ways", func() {
		request := ofSize(remoting.MaxFrameSize - 100)
		for i := 0; i < len(request.Body); i += 1021 {
			request.Body[i] = byte(i)
		}
		response := must(connect(config, serve(config, echo).Addr()).Call(bounded(), request))
		Expect(string(response.Body) == string(request.Body)).To(BeTrue()) //nolint:ginkgolinter // a diff would be 16 MiB
	})

	It("can be made by the server", func() {
		asked := make(chan *remoting.Conn, 1)
		server := serve(config, func(r *remoting.Request) { asked <- r.Conn })
		config := config
		config.Handler = echo
		Expect(connect(config, server.Addr()).Oneway(bounded(), saying("register"), nil)).To(Succeed())

		var back *remoting.Conn
		Eventually(asked).Should(Receive(&back))
		Expect(back.Call(bounded(), saying("still there?"))).To(says("still there?"))
	})

	It("ends exactly once when its response races a time-out and a close", func() {
		const rounds, calls = 10, 100
		server := serve(config, echo)
		for round := range rounds {
			client := newClient(remoting.ClientConfig{Config: config})
			conn := must(client.Conn(bounded(), at(server.Addr())))
			var told [calls]atomic.Int32
			var accepted [calls]int32
			for i := range calls {
				err := conn.CallAsync(bounded(), saying("race"), time.Duration(1+i)*10*time.Microsecond,
					func(f *remoting.Frame, err error) {
						if (f == nil) != (err == nil) {
							told[i].Add(1)
						}
						if i == round*calls/rounds {
							conn.Close()
						}
					})
				if err == nil {
					accepted[i] = 1
				} else {
					Expect(err).To(unsent(remoting.ErrClosed))
				}
			}
			Eventually(conn.Context().Done()).Should(BeClosed())
			client.Close()
			Eventually(func() (counts [calls]int32) {
				for i := range told {
					counts[i] = told[i].Load()
				}
				return counts
			}).Should(Equal(accepted))
		}
	})

	DescribeTable("fails, and its connection ends, when the peer sends",
		func(data, explanation string) {
			conn, peer := connectToPeer(config)
			done := start(conn, saying("hello"), 0)
			peer.receive()
			must(peer.Write([]byte(data)))
			Eventually(done).Should(failed(And(inDoubt(remoting.ErrMalformed), MatchError(ContainSubstring(explanation)))))
			Expect(conn.Context().Done()).To(BeClosed())
		},
		Entry("another protocol", "HTTP/1.1 400 Bad Request\r\n\r\n", `"HTTP"`),
		Entry("a length over the limit, and nothing more", "\x00\xff\xff\xfd", "16777213 bytes"),
		Entry("an unknown encoding", string(framed(7, "{}")), "encoding 7"),
	)

	Context("at the limit of calls in flight", func() {
		var (
			conn *remoting.Conn
			far  peer
		)
		BeforeEach(func() {
			config := config
			config.MaxCalls = 1
			conn, far = connectToPeer(config)
		})

		It("waits for a permit, and goes when a response returns one", func() {
			start(conn, saying("holder"), 0)
			holder := far.receive()
			Expect(conn.Saturated()).To(BeTrue())
			waiter := background(bounded(), conn, saying("waiter"))
			Consistently(waiter).ShouldNot(Receive())

			far.answer(holder, "")
			far.answer(far.receive(), "at last")
			Eventually(waiter).Should(answered("at last"))
		})

		It("gives up unsent at its deadline", func() {
			start(conn, saying("holder"), 0)
			ctx, cancel := context.WithTimeout(bounded(), 5*time.Millisecond)
			defer cancel()
			Expect(conn.Call(ctx, saying("waiter"))).Error().To(unsent(context.DeadlineExceeded))
		})

		It("gives up unsent when the connection ends", func() {
			start(conn, saying("holder"), 0)
			waiter := background(bounded(), conn, saying("waiter"))
			conn.Close()
			Eventually(waiter).Should(failed(unsent(remoting.ErrClosed)))
		})

		It("gets the one permit back after a time-out, a cancellation and their late responses", func() {
			Eventually(start(conn, saying("times out"), time.Millisecond)).Should(failed(MatchError(remoting.ErrTimeout)))
			timedOut := far.receive()
			ctx, cancel := context.WithCancel(bounded())
			done := background(ctx, conn, saying("is cancelled"))
			cancelled := far.receive()
			cancel()
			Eventually(done).Should(failed(inDoubt(context.Canceled)))

			last := start(conn, saying("last"), 0)
			far.answer(timedOut, "")
			far.answer(cancelled, "")
			far.answer(far.receive(), "last")
			Eventually(last).Should(answered("last"))

			start(conn, saying("holder"), 0)
			Expect(conn.CallAsync(ended(), saying("one too many"), 0, nil)).To(unsent(context.Canceled))
		})
	})
})

var _ = onBothTransports("A oneway request", func(config remoting.Config) {
	It("is marked as such, and reported once it is written", func() {
		conn, peer := connectToPeer(config)
		written := make(chan error, 1)
		Expect(conn.Oneway(bounded(), saying("fyi"), func(err error) { written <- err })).To(Succeed())
		Expect(peer.receive()).To(And(says("fyi"), HaveField("IsOneway()", true)))
		Eventually(written).Should(Receive(Succeed()))
	})

	It("holds its permit until it is written", func() {
		config := config
		config.MaxOneway = 1
		conn, peer := connectToPeer(config)
		Expect(conn.Oneway(bounded(), ofSize(768<<10), nil)).To(Succeed())
		Expect(conn.Oneway(ended(), saying("refused"), nil)).To(unsent(context.Canceled))

		waiter, ctx := make(chan error, 1), bounded()
		go func() { waiter <- conn.Oneway(ctx, saying("waiter"), nil) }()
		peer.receive()
		Eventually(waiter).Should(Receive(Succeed()))
		Expect(peer.receive()).To(says("waiter"))
	})

	It("is reported as unsent when the connection ends before its turn", func() {
		conn, peer := connectToPeer(config)
		peer.clog(conn)
		written := make(chan error, 1)
		Expect(conn.Oneway(bounded(), saying("fyi"), func(err error) { written <- err })).To(Succeed())
		conn.Close()
		Eventually(written).Should(Receive(unsent(remoting.ErrClosed)))
	})
})
