package remoting_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gleak"

	"github.com/liftoff/liftoff/internal/remoting"
)

const (
	// patience bounds every wait, so that a broken spec fails and does not hang.
	patience = 20 * time.Second
	// smallSocket is the kernel buffer of specs that need a socket to fill.
	smallSocket = 64 << 10
	// clogSize is a body that such a socket cannot hold.
	clogSize = 2 << 20
)

func TestRemoting(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(2 * time.Millisecond)
	SetDefaultConsistentlyDuration(50 * time.Millisecond)
	RunSpecs(t, "Remoting")
}

var _ = BeforeEach(func() {
	before := gleak.Goroutines()
	DeferCleanup(func() {
		pollers := gleak.IgnoringCreator("github.com/cloudwego/netpoll...")
		Eventually(gleak.Goroutines).ShouldNot(gleak.HaveLeaked(before, pollers))
	})
})

// onBothTransports declares the same specs for each transport.
func onBothTransports(subject string, specs func(remoting.Config)) bool {
	return DescribeTableSubtree(subject, specs,
		Entry("on netpoll", remoting.Config{Transport: remoting.Netpoll}),
		Entry("on the standard library", remoting.Config{Transport: remoting.Standard}),
	)
}

// bounded returns a context that outlasts any spec that works.
func bounded() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	DeferCleanup(cancel)
	return ctx
}

// ended returns a context with which a call is queued at once or not at all.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func listen() net.Listener {
	GinkgoHelper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	DeferCleanup(func() { _ = listener.Close() })
	return listener
}

func serveOn(listener net.Listener, config remoting.ServerConfig) *remoting.Server {
	server := remoting.Serve(listener, config)
	DeferCleanup(server.Close)
	return server
}

func serve(config remoting.Config, handler remoting.Handler) *remoting.Server {
	GinkgoHelper()
	config.Handler = handler
	return serveOn(listen(), remoting.ServerConfig{Config: config})
}

func newClient(config remoting.ClientConfig) *remoting.Client {
	config.DialsSockets = true
	client := remoting.NewClient(config)
	DeferCleanup(client.Close)
	return client
}

func at(addr net.Addr) remoting.Endpoint { return remoting.Endpoint{Addr: addr.String()} }

// connect returns the connection of a new client.
func connect(config remoting.Config, addr net.Addr) *remoting.Conn {
	GinkgoHelper()
	return must(newClient(remoting.ClientConfig{Config: config}).Conn(bounded(), at(addr)))
}

func echo(r *remoting.Request) { r.Reply(&remoting.Frame{Body: r.Body}) }

func saying(text string) *remoting.Frame {
	return &remoting.Frame{Encoding: remoting.Binary, Body: []byte(text)}
}

func ofSize(bytes int) *remoting.Frame {
	return &remoting.Frame{Encoding: remoting.Binary, Body: make([]byte, bytes)}
}

func says(text string) OmegaMatcher { return HaveField("Body", BeEquivalentTo(text)) }

// outcome is what an async call was told.
type outcome struct {
	Response *remoting.Frame
	Err      error
}

// start makes an async call. The channel has room for a wrongful second outcome.
func start(conn *remoting.Conn, request *remoting.Frame, timeout time.Duration) <-chan outcome {
	GinkgoHelper()
	done := make(chan outcome, 2)
	Expect(conn.CallAsync(bounded(), request, timeout, func(f *remoting.Frame, err error) {
		done <- outcome{f, err}
	})).To(Succeed())
	return done
}

// background makes a blocking call on a goroutine of its own.
func background(ctx context.Context, conn *remoting.Conn, request *remoting.Frame) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		f, err := conn.Call(ctx, request)
		done <- outcome{f, err}
	}()
	return done
}

func answered(text string) OmegaMatcher    { return Receive(HaveField("Response", says(text))) }
func failed(how OmegaMatcher) OmegaMatcher { return Receive(HaveField("Err", how)) }

// unsent matches a failure for cause that the peer cannot have acted on.
func unsent(cause error) OmegaMatcher {
	return And(MatchError(cause), MatchError(remoting.ErrNotSent))
}

// inDoubt matches a failure for cause that the peer may have acted on.
func inDoubt(cause error) OmegaMatcher {
	return And(MatchError(cause), Not(MatchError(remoting.ErrNotSent)))
}

// peer is the far end of a connection, which a spec works frame by frame.
type peer struct{ net.Conn }

func newPeer(conn net.Conn) peer {
	GinkgoHelper()
	DeferCleanup(func() { _ = conn.Close() })
	Expect(conn.SetDeadline(time.Now().Add(patience))).To(Succeed())
	Expect(conn.(*net.TCPConn).SetReadBuffer(smallSocket)).To(Succeed())
	return peer{conn}
}

// dialAsPeer connects to a server with a bare socket.
func dialAsPeer(server *remoting.Server) peer {
	GinkgoHelper()
	return newPeer(must(net.Dial("tcp", server.Addr().String())))
}

// connectToPeer connects a client to a bare socket, through small buffers.
func connectToPeer(config remoting.Config) (*remoting.Conn, peer) {
	GinkgoHelper()
	listener := listen()
	client := newClient(remoting.ClientConfig{Config: config, Dial: dialSmall})
	conn := must(client.Conn(bounded(), at(listener.Addr())))
	return conn, newPeer(must(listener.Accept()))
}

func dialSmall(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return conn, conn.(*net.TCPConn).SetWriteBuffer(smallSocket)
}

func (p peer) next() (*remoting.Frame, error) {
	prefix := make([]byte, 4)
	if _, err := io.ReadFull(p, prefix); err != nil {
		return nil, err
	}
	data := append(prefix, make([]byte, binary.BigEndian.Uint32(prefix))...)
	if _, err := io.ReadFull(p, data[4:]); err != nil {
		return nil, err
	}
	return remoting.Decode(data)
}

func (p peer) receive() *remoting.Frame {
	GinkgoHelper()
	return must(p.next())
}

func (p peer) send(f *remoting.Frame) {
	GinkgoHelper()
	must(p.Write(must(f.Append(nil))))
}

func (p peer) answer(request *remoting.Frame, text string) {
	GinkgoHelper()
	p.send(responseTo(request, text))
}

func responseTo(request *remoting.Frame, text string) *remoting.Frame {
	return &remoting.Frame{Opaque: request.Opaque, Flag: remoting.FlagResponse, Body: []byte(text)}
}

// clog starts a call whose frame gets stuck halfway, since p reads just a byte.
func (p peer) clog(conn *remoting.Conn) <-chan outcome {
	GinkgoHelper()
	done := start(conn, ofSize(clogSize), 0)
	must(p.Read(make([]byte, 1)))
	return done
}
