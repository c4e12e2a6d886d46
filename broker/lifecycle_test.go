package broker_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/nameserver"
)

var _ = onBothTransports("A broker", func(transport broker.Option) {
	var ns *nameserver.Server

	BeforeEach(func() {
		var err error
		ns, err = nameserver.Start()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(ns.Close)
	})

	register := func(options ...broker.Option) *broker.Server {
		return start(append(options, transport, broker.WithNameServers(ns.Addr()))...)
	}
	route := func(ctx SpecContext) protocol.RouteData {
		GinkgoHelper()
		response := dial(ctx, ns.Addr()).ask(&remoting.Frame{Code: protocol.GetRoute, Fields: protocol.RouteRequest{Topic: topic}.Fields()})
		if response.Code == protocol.TopicNotExist {
			return protocol.RouteData{}
		}
		route, err := protocol.ParseRoute(response.Body)
		Expect(err).NotTo(HaveOccurred())
		return route
	}
	leadTo := func(addr string) OmegaMatcher {
		return HaveField("Brokers", ConsistOf(HaveField("Addrs", ConsistOf(addr))))
	}

	It("drops its connections when killed, and stays in the route", inTime, func(ctx SpecContext) {
		b := register()
		c := dial(ctx, b.Addr())
		Expect(c.ask(send("a"))).To(beOK())
		b.Kill()
		Eventually(ctx, c.ended()).Should(BeClosed())
		Expect(dialRaw(ctx, b.Addr())).Error().To(HaveOccurred())
		Expect(route(ctx)).To(leadTo(b.Addr()))
		Expect(b.Register()).To(MatchError(ContainSubstring("down")))

		b.Unregister()
		Expect(route(ctx)).To(BeZero())
	})

	It("leaves the route when stopped, and first answers what is under way", inTime, func(ctx SpecContext) {
		b := register()
		b.Inject(broker.Latency(50 * time.Millisecond))
		answer := dial(ctx, b.Addr()).begin(send("a"))
		Eventually(ctx, bodies(b)).Should(HaveLen(1))
		b.Stop()
		Eventually(ctx, answer).Should(Receive(beOK()))
		Expect(route(ctx)).To(BeZero())
		Expect(dialRaw(ctx, b.Addr())).Error().To(HaveOccurred())
	})

	It("tells its clients to go away while it stops, until they have", inTime, func(ctx SpecContext) {
		b := register(broker.WithStopGrace(time.Hour))
		c, stopped := dial(ctx, b.Addr()), make(chan struct{})
		Expect(c.ask(probe())).To(beOK())
		go func() {
			b.Stop()
			close(stopped)
		}()
		Eventually(ctx, func() *remoting.Frame { return c.ask(probe()) }).Should(haveCode(broker.GoAway))
		Expect(c.ask(send("late"))).To(haveCode(broker.GoAway))
		Expect(stopped).NotTo(BeClosed())
		c.Close()
		Eventually(ctx, stopped).Should(BeClosed())

		Expect(b.Restart()).To(Succeed())
		Expect(dial(ctx, b.Addr()).ask(send("welcome"))).To(beOK())
		Expect(bodies(b)()).To(HaveExactElements("welcome"))
	})

	DescribeTable("keeps its messages and offsets over a restart", func(ctx SpecContext, restart func(*broker.Server) error, where func(before any) OmegaMatcher) {
		b := register()
		c, before := dial(ctx, b.Addr()), b.Addr()
		Expect(c.ask(send("old"))).To(beOK())
		Expect(c.ask(with(with(pull(1), "sysFlag", "5"), "commitOffset", "1"))).To(haveCode(protocol.PullNotFound))

		Expect(restart(b)).To(Succeed())
		Expect(b.Addr()).To(where(before))
		Expect(route(ctx)).To(leadTo(b.Addr()))
		c = dial(ctx, b.Addr())
		Expect(c.ask(send("new")).Fields.Get("queueOffset")).To(Equal("1"))
		Expect(c.ask(&remoting.Frame{Code: protocol.QueryConsumerOffset, Fields: pull(0).Fields}).Fields.Get("offset")).To(Equal("1"))
		Expect(bodies(b)()).To(HaveExactElements("old", "new"))
	},
		Entry("while running", inTime, (*broker.Server).Restart, Equal),
		Entry("after a kill", inTime, func(b *broker.Server) error { b.Kill(); return b.Restart() }, Equal),
		Entry("after a stop", inTime, func(b *broker.Server) error { b.Stop(); return b.Restart() }, Equal),
		Entry("after a freeze", inTime, func(b *broker.Server) error { b.Freeze(); return b.Restart() }, Equal),
		Entry("at a new address", inTime, func(b *broker.Server) error { return b.RestartAt("127.0.0.1:0") }, func(before any) OmegaMatcher { return Not(Equal(before)) }),
	)

	It("does nothing while frozen, and catches up when thawed", inTime, func(ctx SpecContext) {
		b := register()
		b.Freeze()
		answer := dial(ctx, b.Addr()).begin(send("a"))
		Eventually(ctx, b.ReceivedMessages).Should(Equal(1))
		Consistently(answer).ShouldNot(Receive())
		Expect(b.Messages(topic)).To(BeEmpty())

		b.Thaw()
		Eventually(ctx, answer).Should(Receive(beOK()))
		Expect(b.Messages(topic)).To(HaveLen(1))
	})

	It("never stores what came while frozen, if it is then killed", inTime, func(ctx SpecContext) {
		b := register()
		b.Freeze()
		dial(ctx, b.Addr()).begin(send("a"))
		Eventually(ctx, b.ReceivedMessages).Should(Equal(1))
		b.Kill()
		Expect(b.Messages(topic)).To(BeEmpty())
	})

	It("shows in its route whether it is read-only", inTime, func(ctx SpecContext) {
		b := register()
		b.SetReadOnly(true)
		Expect(route(ctx).Queues).To(ConsistOf(HaveField("Perm", protocol.PermRead)))
		b.SetReadOnly(false)
		Expect(route(ctx).Queues).To(ConsistOf(HaveField("Perm", protocol.PermRead|protocol.PermWrite)))
	})

	DescribeTable("advertises another address, in routes and in offset ids", func(ctx SpecContext, advertised, inRoutes, inIDs string) {
		b := register(broker.WithAdvertisedAddr(advertised))
		ownPort := strings.NewReplacer("PORT", strings.TrimPrefix(b.Addr(), "127.0.0.1:"))
		Expect(route(ctx)).To(leadTo(ownPort.Replace(inRoutes)))

		storeHost, _, err := protocol.ParseOffsetID(dial(ctx, b.Addr()).ask(send("a")).Fields.Get("msgId"))
		Expect(err).NotTo(HaveOccurred())
		Expect(storeHost.String()).To(Equal(ownPort.Replace(inIDs)))
	},
		Entry("a name", inTime, "mq.test", "mq.test:PORT", "127.0.0.1:PORT"),
		Entry("a name and a port", inTime, "mq.test:7", "mq.test:7", "127.0.0.1:7"),
		Entry("an IP and a port", inTime, "127.0.0.2:7", "127.0.0.2:7", "127.0.0.2:7"),
		Entry("an IPv6 address", inTime, "::1", "[::1]:PORT", "[::1]:PORT"),
		Entry("an IPv6 address and a port", inTime, "[::1]:7", "[::1]:7", "[::1]:7"),
	)

	It("registers with a nameserver that comes up later", inTime, func(ctx SpecContext) {
		ns.Kill()
		b := register()
		Expect(b.Register()).To(MatchError(ContainSubstring(ns.Addr())))
		Expect(ns.Restart()).To(Succeed())
		Eventually(func() protocol.RouteData { return route(ctx) }).WithContext(ctx).Should(leadTo(b.Addr()))
	})

	It("closes for good, whatever it is doing", inTime, func(ctx SpecContext) {
		b := register()
		c := dial(ctx, b.Addr())
		c.begin(pull(1))
		b.Inject(broker.Latency(time.Hour))
		c.begin(send("kept"))
		Eventually(ctx, bodies(b)).Should(HaveLen(1))
		b.Freeze()

		Expect(b.Close()).To(Succeed())
		Eventually(ctx, c.ended()).Should(BeClosed())
		Eventually(func() protocol.RouteData { return route(ctx) }).WithContext(ctx).Should(BeZero())
		Expect(b.Restart()).To(MatchError(ContainSubstring("after Close")))
		Expect(bodies(b)()).To(HaveExactElements("kept"))
	})
})

var _ = DescribeTable("A broker does not start with", func(option broker.Option, cause string) {
	Expect(broker.Start(option)).Error().To(MatchError(ContainSubstring(cause)))
},
	Entry("a name with a space", broker.WithName("broker a"), `WithName("broker a")`),
	Entry("no cluster", broker.WithCluster(""), "WithCluster"),
	Entry("an unknown version", broker.WithVersion(3), "WithVersion(3)"),
	Entry("an address with no port", broker.WithAddr("127.0.0.1"), "missing port"),
	Entry("an empty address, which would open every interface", broker.WithAddr(""), "is empty"),
	Entry("an advertised address with a space", broker.WithAdvertisedAddr("a b"), "WithAdvertisedAddr"),
	Entry("an advertised URL", broker.WithAdvertisedAddr("http://mq.test"), "want a host, with or without a port"),
	Entry("no connections", broker.WithMaxConnections(0), "WithMaxConnections(0)"),
	Entry("a negative grace", broker.WithStopGrace(-1), "WithStopGrace"),
	Entry("a nameserver with no port", broker.WithNameServers("127.0.0.1"), "want a host and a port"),
	Entry("no function for a nameserver", broker.WithNameServerFunc(nil), "WithNameServerFunc(nil)"),
	Entry("no interval", broker.WithRegistrationInterval(0), "WithRegistrationInterval"),
	Entry("an account with no secret", broker.WithAccount(broker.Account{AccessKey: "a"}), `WithAccount("a")`),
	Entry("a topic with no queues", broker.WithTopic("a", 0), "0 queues"),
	Entry("a topic of RocketMQ's own", broker.WithTopic("TBW102", 1), "TBW102"),
	Entry("messages that would not fit a frame", broker.WithMaxMessageSize(16<<20), "WithMaxMessageSize"),
	Entry("no capacity", broker.WithCapacity(0), "WithCapacity(0)"),
)

var _ = It("A broker and its nameserver log their changes of state to the logger given", func() {
	logger, log := logtest.NewNullLogger()
	ns, err := nameserver.Start(nameserver.WithLogger(logger))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(ns.Close)
	b := start(broker.WithNameServers(ns.Addr()), broker.WithName("broker-z"), broker.WithLogger(logger))
	Expect(b.Register()).To(Succeed())
	b.Kill()

	entry := func(text string) OmegaMatcher {
		return And(HaveField("Message", text), HaveField("Data", HaveKeyWithValue("broker", "broker-z")))
	}
	Expect(log.AllEntries()).To(ContainElements(entry("broker listening"), entry("broker registered"), entry("broker killed")))
})
