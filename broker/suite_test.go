package broker_test

import (
	"context"
	"net"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gleak"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// These specs cover what has no counterpart on a real broker: faults, the clock
// and the limits. test/interop/conformance compares the rest with real ones.
func TestBroker(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyPollingInterval(time.Millisecond)
	SetDefaultConsistentlyDuration(50 * time.Millisecond)
	RunSpecs(t, "broker")
}

const (
	inTime = SpecTimeout(time.Minute)
	topic  = "orders"
	group  = "billing"
)

var _ = BeforeEach(func() {
	before := gleak.Goroutines()
	DeferCleanup(func() {
		Eventually(gleak.Goroutines).WithTimeout(30 * time.Second).ShouldNot(gleak.HaveLeaked(before,
			gleak.IgnoringInBacktrace("github.com/cloudwego/netpoll.(*defaultPoll).Wait"),
			gleak.IgnoringCreator("github.com/onsi/ginkgo/v2/internal.(*Suite).runNode"),
		))
	})
})

// onBothTransports declares specs once for each way that a broker can serve.
func onBothTransports(subject string, specs func(transport broker.Option)) bool {
	return DescribeTableSubtree(subject, specs, Entry("on netpoll", broker.Option{}), Entry("on package net", broker.WithoutNetpoll()))
}

// start starts a broker that has topic, with one queue.
func start(options ...broker.Option) *broker.Server {
	GinkgoHelper()
	b, err := broker.Start(append(options, broker.WithTopic(topic, 1))...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(b.Close)
	return b
}

// client is one connection to a server.
type client struct {
	*remoting.Conn
	ctx    context.Context
	pushed chan *remoting.Frame // the server's requests
}

func dial(ctx context.Context, addr string) *client {
	GinkgoHelper()
	c := &client{ctx: ctx, pushed: make(chan *remoting.Frame, 100)}
	pool := remoting.NewClient(remoting.ClientConfig{Config: remoting.Config{
		Transport: remoting.Standard,
		Version:   protocol.Version533,
		Handler:   func(r *remoting.Request) { c.pushed <- r.Frame },
	}})
	DeferCleanup(pool.Close)
	var err error
	c.Conn, err = pool.Conn(ctx, remoting.Endpoint{Addr: addr})
	Expect(err).NotTo(HaveOccurred())
	return c
}

func dialRaw(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err == nil {
		DeferCleanup(func() { conn.Close() })
	}
	return conn, err
}

func (c *client) ask(request *remoting.Frame) *remoting.Frame {
	GinkgoHelper()
	response, err := c.Call(c.ctx, request)
	Expect(err).NotTo(HaveOccurred())
	return response
}

// begin sends a request, and returns where its answer will arrive.
func (c *client) begin(request *remoting.Frame) <-chan *remoting.Frame {
	GinkgoHelper()
	answer := make(chan *remoting.Frame, 1)
	Expect(c.CallAsync(c.ctx, request, 0, func(response *remoting.Frame, err error) {
		if err == nil {
			answer <- response
		}
	})).To(Succeed())
	return answer
}

func (c *client) ended() <-chan struct{} { return c.Context().Done() }

// send returns a request that stores body. properties are names and values.
func send(body string, properties ...string) *remoting.Frame {
	var encoded []byte
	for i := 0; i < len(properties); i += 2 {
		encoded = protocol.AppendProperty(encoded, properties[i], properties[i+1])
	}
	header := protocol.SendRequest{Group: group, Topic: topic, Properties: string(encoded)}
	return &remoting.Frame{Code: protocol.SendMessageV2, Fields: header.Fields(), Body: []byte(body)}
}

func sendBatch(bodies ...string) *remoting.Frame {
	f := &remoting.Frame{Code: protocol.SendBatchMessage, Fields: protocol.SendRequest{Topic: topic, Batch: true}.Fields()}
	for _, body := range bodies {
		f.Body = protocol.AppendEntry(f.Body, 0, []byte(body), nil)
	}
	return f
}

func probe() *remoting.Frame {
	return &remoting.Frame{Code: protocol.GetMaxOffset, Fields: protocol.QueueOffsetRequest{Topic: topic}.Fields()}
}

// pull returns a pull that is held for up to an hour.
func pull(offset int64) *remoting.Frame {
	return &remoting.Frame{Code: protocol.PullMessage, Fields: protocol.PullRequest{
		Group: group, Topic: topic, Offset: offset, MaxMessages: 32, Expression: "*",
		SysFlag: protocol.PullFlagSubscription | protocol.PullFlagSuspend, SuspendMillis: time.Hour.Milliseconds(),
	}.Fields()}
}

// with returns f with a field overridden.
func with(f *remoting.Frame, name, value string) *remoting.Frame {
	f.Fields.Add(name, value)
	return f
}

func haveCode[C ~int](code C) OmegaMatcher { return HaveField("Code", int(code)) }

func beOK() OmegaMatcher { return haveCode(protocol.Success) }

// bodies returns a function that lists the bodies in topic.
func bodies(b *broker.Server) func() []string {
	return func() []string {
		var all []string
		for _, m := range b.Messages(topic) {
			all = append(all, string(m.Body))
		}
		return all
	}
}
