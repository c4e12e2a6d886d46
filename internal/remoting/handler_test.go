package remoting_test

import (
	"context"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

// holding returns a handler that answers nothing, and the requests it got.
func holding() (remoting.Handler, <-chan *remoting.Request) {
	held := make(chan *remoting.Request, 100)
	return func(r *remoting.Request) { held <- r }, held
}

func nextOf(held <-chan *remoting.Request) (r *remoting.Request) {
	GinkgoHelper()
	Eventually(held).Should(Receive(&r))
	return r
}

var _ = onBothTransports("A handler", func(config remoting.Config) {
	It("is chosen by code, and an unknown code is not supported", func() {
		conn := connect(config, serve(config, remoting.Mux{7: echo}.Serve).Addr())
		Expect(conn.Call(bounded(), &remoting.Frame{Code: 7, Body: []byte("seven")})).To(says("seven"))
		Expect(conn.Call(bounded(), &remoting.Frame{Code: 8})).To(
			And(HaveField("Code", 3), HaveField("Remark", "request type 8 not supported")))
	})

	It("answers in the encoding of the request", func() {
		conn := connect(config, serve(config, echo).Addr())
		for _, encoding := range []remoting.Encoding{remoting.JSON, remoting.Binary} {
			Expect(conn.Call(bounded(), &remoting.Frame{Encoding: encoding})).To(HaveField("Encoding", encoding))
		}
	})

	It("may answer later without holding the connection", func() {
		hold, held := holding()
		conn := connect(config, serve(config, remoting.Mux{0: echo, 11: hold}.Serve).Addr())
		pull := start(conn, &remoting.Frame{Code: 11}, 0)
		request := nextOf(held)
		Expect(conn.Call(bounded(), saying("meanwhile"))).To(says("meanwhile"))

		request.Reply(saying("at last"))
		Eventually(pull).Should(answered("at last"))
	})

	It("passes its error to the caller", func() {
		server := serve(config, func(r *remoting.Request) { r.Fail(errors.New("disk on fire")) })
		Expect(connect(config, server.Addr()).Call(bounded(), saying(""))).To(
			And(HaveField("Code", 1), HaveField("Remark", "disk on fire")))
	})

	It("fails the call when its answer is too large", func() {
		server := serve(config, func(r *remoting.Request) { r.Reply(ofSize(remoting.MaxFrameSize)) })
		Expect(connect(config, server.Addr()).Call(bounded(), saying(""))).To(
			And(HaveField("Code", 1), HaveField("Remark", remoting.ErrTooLarge.Error())))
	})

	It("answers a call once and a oneway request never", func() {
		peer := dialAsPeer(serve(config, func(r *remoting.Request) {
			echo(r)
			r.Reply(saying("again"))
		}))
		peer.send(&remoting.Frame{Flag: remoting.FlagOneway, Body: []byte("oneway")})
		peer.send(saying("first"))
		peer.send(saying("second"))
		Expect(peer.receive()).To(says("first"))
		Expect(peer.receive()).To(says("second"))
	})

	It("is cancelled when the caller hangs up, and may still answer in vain", func() {
		hold, held := holding()
		conn := connect(config, serve(config, hold).Addr())
		start(conn, saying(""), 0)
		request := nextOf(held)
		Expect(request.Context().Err()).To(Succeed())

		conn.Close()
		Eventually(request.Context().Done()).Should(BeClosed())
		Expect(context.Cause(request.Context())).To(MatchError(remoting.ErrClosed))
		Expect(func() { echo(request) }).NotTo(Panic())
	})

	It("is cancelled, and waited for, when the server closes", func() {
		entered, left := make(chan struct{}), make(chan struct{})
		server := serve(config, func(r *remoting.Request) {
			close(entered)
			<-r.Context().Done()
			close(left)
		})
		done := start(connect(config, server.Addr()), saying(""), 0)
		Eventually(entered).Should(BeClosed())

		server.Close()
		Expect(left).To(BeClosed())
		Eventually(done).Should(failed(inDoubt(remoting.ErrClosed)))
	})
})
