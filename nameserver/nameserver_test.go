package nameserver_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/nameserver"
)

// These specs cover faults and limits. test/interop/conformance compares the
// answers with those of real nameservers.
func TestNameServer(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyPollingInterval(time.Millisecond)
	SetDefaultConsistentlyDuration(50 * time.Millisecond)
	RunSpecs(t, "nameserver")
}

const inTime = SpecTimeout(time.Minute)

func start(options ...nameserver.Option) *nameserver.Server {
	GinkgoHelper()
	ns, err := nameserver.Start(options...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(ns.Close)
	return ns
}

// join starts a broker that has the topics "orders" and "refunds".
func join(ns *nameserver.Server, options ...broker.Option) *broker.Server {
	GinkgoHelper()
	b, err := broker.Start(append(options, broker.WithNameServerFunc(ns.Addr), broker.WithTopic("orders", 1), broker.WithTopic("refunds", 1))...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(b.Close)
	Expect(b.Register()).To(Succeed())
	return b
}

type client struct {
	*remoting.Conn
	ctx context.Context
}

func dial(ctx context.Context, ns *nameserver.Server) client {
	GinkgoHelper()
	pool := remoting.NewClient(remoting.ClientConfig{Config: remoting.Config{Transport: remoting.Standard}})
	DeferCleanup(pool.Close)
	conn, err := pool.Conn(ctx, remoting.Endpoint{Addr: ns.Addr()})
	Expect(err).NotTo(HaveOccurred())
	return client{conn, ctx}
}

// begin asks for a route, and returns where the answer will arrive.
func (c client) begin(topic string) <-chan *remoting.Frame {
	GinkgoHelper()
	answer := make(chan *remoting.Frame, 1)
	request := &remoting.Frame{Code: protocol.GetRoute, Fields: protocol.RouteRequest{Topic: topic}.Fields()}
	Expect(c.CallAsync(c.ctx, request, 0, func(response *remoting.Frame, err error) {
		if err == nil {
			answer <- response
		}
	})).To(Succeed())
	return answer
}

func (c client) lookUp(topic string) (response *remoting.Frame) {
	GinkgoHelper()
	Eventually(c.ctx, c.begin(topic)).Should(Receive(&response))
	return response
}

// brokers returns the names in the route of "orders".
func (c client) brokers() (names []string) {
	GinkgoHelper()
	response := c.lookUp("orders")
	if response.Code == protocol.TopicNotExist {
		return nil
	}
	route, err := protocol.ParseRoute(response.Body)
	Expect(err).NotTo(HaveOccurred())
	for _, b := range route.Brokers {
		names = append(names, b.Name)
	}
	return names
}

func haveCode(code nameserver.Code) OmegaMatcher { return HaveField("Code", int(code)) }

var _ = Describe("A nameserver", func() {
	It("lists its brokers in the same order every time", inTime, func(ctx SpecContext) {
		ns := start()
		for _, name := range []string{"a", "b", "c", "d"} {
			join(ns, broker.WithName(name))
		}
		c := dial(ctx, ns)
		first := c.brokers()
		Expect(first).To(ConsistOf("a", "b", "c", "d"))
		for range 20 {
			Expect(c.brokers()).To(Equal(first))
		}
	})

	DescribeTable("drops a broker that falls silent, until it is heard again", func(ctx SpecContext, silence func(*broker.Server), revive func(*broker.Server)) {
		ns := start(nameserver.WithBrokerTimeout(100 * time.Millisecond))
		often := broker.WithRegistrationInterval(10 * time.Millisecond)
		join(ns, often, broker.WithName("lively"))
		b, c := join(ns, often, broker.WithName("silent")), dial(ctx, ns)

		silence(b)
		Eventually(ctx, c.brokers).Should(ConsistOf("lively"))
		revive(b)
		Eventually(ctx, c.brokers).Should(ConsistOf("lively", "silent"))
	},
		Entry("being frozen", inTime, (*broker.Server).Freeze, (*broker.Server).Thaw),
		Entry("being killed", inTime, (*broker.Server).Kill, func(b *broker.Server) { Expect(b.Restart()).To(Succeed()) }),
	)

	DescribeTable("gets its routes back after a restart", func(ctx SpecContext, down func(*nameserver.Server), at func(string) string) {
		ns := start()
		join(ns)
		c := dial(ctx, ns)
		Expect(c.brokers()).To(HaveLen(1))
		down(ns)
		Eventually(ctx, c.Context().Done()).Should(BeClosed())

		Expect(ns.RestartAt(at(ns.Addr()))).To(Succeed())
		Eventually(ctx, dial(ctx, ns).brokers).Should(ConsistOf("broker-a"))
	},
		Entry("at its address, once killed", inTime, (*nameserver.Server).Kill, func(addr string) string { return addr }),
		Entry("at a new one, once stopped", inTime, (*nameserver.Server).Stop, func(string) string { return "127.0.0.1:0" }),
	)

	It("answers nothing while frozen, and catches up when thawed", inTime, func(ctx SpecContext) {
		ns := start()
		join(ns)
		ns.Freeze()
		answer := dial(ctx, ns).begin("orders")
		Consistently(answer).ShouldNot(Receive())
		ns.Thaw()
		Eventually(ctx, answer).Should(Receive(haveCode(0)))
	})

	It("keeps a connection waiting at its limit, and while accepting is paused", inTime, func(ctx SpecContext) {
		ns := start(nameserver.WithMaxConnections(1))
		first := dial(ctx, ns)
		first.lookUp("orders")
		second := dial(ctx, ns)
		answer := second.begin("orders")
		Consistently(answer).ShouldNot(Receive())
		first.Close()
		Eventually(ctx, answer).Should(Receive())

		ns.PauseAccepting()
		second.Close()
		Eventually(ctx, ns.OpenConnections).Should(BeZero())
		answer = dial(ctx, ns).begin("orders")
		Consistently(answer).ShouldNot(Receive())
		ns.ResumeAccepting()
		Eventually(ctx, answer).Should(Receive())
		Expect(ns.AcceptedConnections()).To(Equal(3))
	})

	It("cannot be restarted once closed", func() {
		ns := start()
		Expect(ns.Close()).To(Succeed())
		Expect(ns.Restart()).To(MatchError(ContainSubstring("after Close")))
	})

	DescribeTable("does not start with", func(option nameserver.Option, cause string) {
		Expect(nameserver.Start(option)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("no connections", nameserver.WithMaxConnections(0), "WithMaxConnections(0)"),
		Entry("no time for brokers", nameserver.WithBrokerTimeout(0), "WithBrokerTimeout"),
		Entry("an empty address, which would open every interface", nameserver.WithAddr(""), "is empty"),
		Entry("an address with no port", nameserver.WithAddr("127.0.0.1"), "missing port"),
	)
})

var _ = Describe("A nameserver's fault", func() {
	var (
		ns *nameserver.Server
		b  *broker.Server
	)
	BeforeEach(func() {
		ns = start()
		b = join(ns)
	})

	It("covers the next look-ups, and no registration", inTime, func(ctx SpecContext) {
		c := dial(ctx, ns)
		ns.Inject(nameserver.Answer(nameserver.SystemBusy).Times(1))
		Expect(b.Register()).To(Succeed())
		Expect(c.lookUp("orders")).To(haveCode(nameserver.SystemBusy))
		Expect(c.lookUp("orders")).To(haveCode(0))
		Expect(ns.RequestCount(nameserver.Lookups)).To(Equal(2))
	})

	It("covers registrations when told to", func() {
		ns.Inject(nameserver.AnswerWith(nameserver.NoPermission, "members only").On(nameserver.Registrations))
		Expect(b.Register()).To(MatchError(ContainSubstring(`NO_PERMISSION: "members only"`)))
	})

	It("hides one topic until it is cleared", inTime, func(ctx SpecContext) {
		c := dial(ctx, ns)
		ns.Inject(nameserver.HideTopic("orders"))
		Expect(c.lookUp("orders")).To(haveCode(nameserver.TopicNotExist))
		Expect(c.lookUp("refunds")).To(haveCode(0))
		ns.ClearFaults()
		Expect(c.lookUp("orders")).To(haveCode(0))
	})

	DescribeTable("lets a later answer come first", func(ctx SpecContext, fault nameserver.Fault) {
		c := dial(ctx, ns)
		ns.Inject(fault.Times(1))
		missing := c.begin("orders")
		Expect(c.lookUp("orders")).To(haveCode(0))
		Expect(missing).NotTo(Receive())
	},
		Entry("by latency", inTime, nameserver.Latency(time.Hour)),
		Entry("by losing a reply", inTime, nameserver.LoseReply()),
	)

	It("answers out of order", inTime, func(ctx SpecContext) {
		c := dial(ctx, ns)
		ns.Inject(nameserver.Reorder())
		Eventually(ctx, func() (first string) { // a busy machine can outwait the first of a pair
			answered := make(chan string, 2)
			for _, topic := range []string{"orders", "refunds"} {
				request := &remoting.Frame{Code: protocol.GetRoute, Fields: protocol.RouteRequest{Topic: topic}.Fields()}
				Expect(c.CallAsync(ctx, request, 0, func(*remoting.Frame, error) { answered <- topic })).To(Succeed())
			}
			first, _ = <-answered, <-answered
			return first
		}).Should(Equal("refunds"))
	})

	It("loses the connection", inTime, func(ctx SpecContext) {
		c := dial(ctx, ns)
		ns.Inject(nameserver.LoseConnection())
		answer := c.begin("orders")
		Eventually(ctx, c.Context().Done()).Should(BeClosed())
		Expect(answer).NotTo(Receive())
	})
})
