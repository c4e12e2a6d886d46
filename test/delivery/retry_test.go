package delivery_test

import (
	"context"
	"errors"
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
)

var _ = DescribeTableSubtree("A message sent", func(via mode) {
	It("is retried at the other broker", limit, func(ctx SpecContext) {
		c := startCluster(2)
		p := c.producer(ctx, patient(), producer.WithRetries(1))
		c.inject(broker.Answer(broker.SystemError))
		_, err := via(ctx, p, order(1))
		Expect(attemptsOf(err)).To(ConsistOf(
			And(HaveField("Broker", "broker-a"), HaveField("Addr", c.a.Addr()), HaveField("Err", haveCode(broker.SystemError))),
			And(HaveField("Broker", "broker-b"), HaveField("Addr", c.b.Addr()), HaveField("Err", haveCode(broker.SystemError))),
		))
		Expect(err).To(MatchError(And(ContainSubstring(topic), ContainSubstring(c.a.Addr()), ContainSubstring("SYSTEM_ERROR"))))
	})

	It("keeps its id in the copy that follows a lost connection", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.Inject(broker.LoseConnection().Times(1))
		result, err := via(ctx, c.producer(ctx, patient()), order(1))
		Expect(err).NotTo(HaveOccurred())
		Expect(result.Attempts).To(Equal(2))
		Expect(c.Messages(topic)).To(And(HaveLen(2), HaveEach(HaveField("ID", result.ID))))
	})

	It("stays on the queue that it is pinned to", limit, func(ctx SpecContext) {
		c := startCluster(2)
		c.a.Inject(broker.Answer(broker.SystemError).Times(1))
		result, err := via(ctx, c.producer(ctx, patient()), on(c.a, order(1)))
		Expect(err).NotTo(HaveOccurred())
		Expect(result.Attempts).To(Equal(2))
		Expect(result.Queue.String()).To(Equal("orders/broker-a/0"))
		Expect(c.b.RequestCount(broker.Sends)).To(BeZero())
	})
}, acknowledgedModes())

var _ = Describe("A refusal", func() {
	DescribeTable("costs the only retry", func(ctx SpecContext, code broker.Code, delivery OmegaMatcher) {
		c := startCluster(2)
		c.inject(broker.Answer(code))
		result, err := c.producer(ctx, patient(), producer.WithRetries(1)).Send(ctx, order(1))
		Expect(err).To(And(haveCode(code), delivery))
		Expect(result.ID).NotTo(BeEmpty())
		Expect(result.Attempts).To(Equal(2))
		Expect(c.requests()).To(Equal(2))
	},
		Entry("with a system error, which leaves doubt", limit, broker.SystemError, beInDoubt()),
		Entry("from a read-only broker", limit, broker.NoPermission, beUndelivered()),
		Entry("for an unknown topic", limit, broker.TopicNotExist, beUndelivered()),
		Entry("with 204", limit, broker.Code(204), beUndelivered()),
		Entry("with 205", limit, broker.Code(205), beUndelivered()),
		Entry("from a broker that does not lead the queue", limit, broker.Code(501), beUndelivered()),
	)

	DescribeTable("costs no retry", func(ctx SpecContext, code broker.Code) {
		c := startCluster(1)
		c.a.Inject(broker.Answer(code).Times(2))
		Expect(send(ctx, c.producer(ctx, patient(), producer.WithRetries(0)), order(1)).Attempts).To(Equal(3))
		Expect(c.stored()).To(Equal(1))
	},
		Entry("from a busy broker", limit, broker.SystemBusy),
		Entry("from an unavailable one", limit, broker.ServiceNotAvailable),
		Entry("for flow control", limit, broker.FlowControl),
		Entry("from one that is going away", limit, broker.GoAway),
	)

	DescribeTable("ends the send after one attempt", func(ctx SpecContext, fault broker.Fault, cause OmegaMatcher) {
		c := startCluster(2)
		c.inject(fault)
		_, err := c.producer(ctx, patient()).Send(ctx, order(1))
		Expect(err).To(cause)
		Expect(producer.Retryable(err)).To(BeFalse())
		Expect(c.requests()).To(Equal(1))
	},
		Entry("for an illegal message", limit, broker.Answer(broker.MessageIllegal), And(haveCode(broker.MessageIllegal), beUndelivered())),
		Entry("for a bad parameter", limit, broker.Answer(broker.InvalidParameter), And(haveCode(broker.InvalidParameter), beUndelivered())),
		Entry("for an unsupported request", limit, broker.Answer(broker.NotSupported), And(MatchError(producer.ErrUnsupported), beUndelivered())),
		Entry("with an unknown code, which leaves doubt", limit, broker.Answer(9999), And(haveCode(9999), beInDoubt())),
		Entry("for credentials that 4.9 rejects", limit,
			broker.AnswerWith(broker.SystemError, "org.apache.rocketmq.acl.common.AclException: No accessKey is configured"),
			And(MatchError(producer.ErrUnauthorized), beUndelivered())),
		Entry("for credentials that 5.x rejects", limit,
			broker.AnswerWith(broker.NoPermission, "check signature failed."),
			And(MatchError(producer.ErrUnauthorized), beUndelivered())),
	)

	It("is retried twice by default, and is then worth trying later", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.Inject(broker.Answer(broker.SystemError))
		_, err := c.producer(ctx, patient()).Send(ctx, order(1))
		Expect(attemptsOf(err)).To(HaveLen(3))
		Expect(producer.Retryable(err)).To(BeTrue())
	})

	It("is not repeated at the same broker without a back-off", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.Inject(broker.Answer(broker.SystemBusy))
		Expect(errorOf(c.producer(ctx).Send(ctx, within(2*brief, order(1))))).To(MatchError(context.DeadlineExceeded))
		Expect(c.requests()).To(BeNumerically("<=", 4), "the pauses are at least 20, 40, 80 and 160 ms")
	})

	It("has the route looked up again if it may be stale", limit, func(ctx SpecContext) {
		c := startCluster(2)
		p := c.producer(ctx, patient())
		c.a.DeleteTopic(topic)
		c.a.Inject(broker.Answer(broker.TopicNotExist))
		Eventually(ctx, func() int {
			Expect(send(ctx, p, order(1)).Queue.Broker).To(Equal("broker-b"))
			return len(queuesOf(ctx, p))
		}).Should(Equal(queuesPerBroker))
	})
})

var _ = DescribeTableSubtree("A message that is stored but", func(code broker.Code) {
	var c cluster
	BeforeEach(func() { c = startCluster(2) })
	expectStoredAt := func(result producer.Result) {
		GinkgoHelper()
		Expect(c.Broker(result.Queue.Broker).Messages(topic)).To(ContainElement(And(
			HaveField("ID", result.ID), HaveField("OffsetID", result.OffsetID),
			HaveField("QueueID", result.Queue.ID), HaveField("Offset", result.Offset))))
	}

	It("has a result and ErrNotDurable, after one attempt", limit, func(ctx SpecContext) {
		c.inject(broker.Answer(code))
		result, err := c.producer(ctx, patient()).Send(ctx, order(1))
		Expect(err).To(And(MatchError(producer.ErrNotDurable), haveCode(code), beInDoubt()))
		expectStoredAt(result)
		Expect(c.requests()).To(Equal(1))
	})

	Context("with WithRetryWhenNotDurable", func() {
		var p *producer.Producer
		BeforeEach(func(ctx SpecContext) { p = c.producer(ctx, patient(), producer.WithRetryWhenNotDurable()) })

		It("succeeds at another broker", limit, func(ctx SpecContext) {
			c.a.Inject(broker.Answer(code))
			Eventually(ctx, func() int {
				Expect(send(ctx, p, order(1)).Queue.Broker).To(Equal("broker-b"))
				return c.a.MessageCount(topic)
			}).Should(Equal(1))
		})

		It("keeps that result if nothing better comes", limit, func(ctx SpecContext) {
			c.a.Inject(broker.Answer(code))
			c.b.Inject(broker.Answer(broker.MessageIllegal))
			Eventually(ctx, func(g Gomega) {
				result, err := p.Send(ctx, order(1))
				g.Expect(result.Attempts).To(Equal(2), "broker-b was tried first")
				Expect(err).To(And(MatchError(producer.ErrNotDurable), beInDoubt()))
				expectStoredAt(result)
			}).Should(Succeed())
		})

		It("is not sent again if it is pinned", limit, func(ctx SpecContext) {
			c.a.Inject(broker.Answer(code))
			Expect(errorOf(p.Send(ctx, on(c.a, order(1))))).To(MatchError(producer.ErrNotDurable))
			Expect(c.requests()).To(Equal(1))
		})
	})
},
	Entry("not flushed", broker.FlushDiskTimeout),
	Entry("has no slave", broker.SlaveNotAvailable),
	Entry("not confirmed by a slave", broker.FlushSlaveTimeout),
)

var _ = Describe("A failed message", func() {
	var c cluster
	BeforeEach(func() { c = startCluster(1) })

	It("is certainly not delivered if it is invalid", limit, func(ctx SpecContext) {
		Expect(errorOf(c.coldProducer().Send(ctx, &producer.Message{Topic: topic}))).
			To(And(MatchError(producer.ErrInvalidMessage), beUndelivered()))
	})

	It("is certainly not delivered if its topic is unknown", limit, func(ctx SpecContext) {
		p := c.coldProducer(patient(), producer.WithoutTopicCreation())
		Expect(errorOf(p.Send(ctx, &producer.Message{Topic: "novel", Body: []byte("x")}))).
			To(And(MatchError(producer.ErrTopicNotFound), beUndelivered()))
	})

	It("is certainly not delivered if the connection is refused", limit, func(ctx SpecContext) {
		c.a.Kill()
		p := c.coldProducer()
		Eventually(ctx, func() error {
			_, err := p.Send(ctx, within(brief, order(1)))
			Expect(err).To(beUndelivered())
			return err
		}).Should(MatchError(And(ContainSubstring(c.a.Addr()), ContainSubstring("refused"))))
	})

	It("is certainly not delivered after busy replies", limit, func(ctx SpecContext) {
		c.a.Inject(broker.Answer(broker.SystemBusy))
		p := c.producer(ctx)
		// A budget that ends while a request is out rightly leaves doubt.
		Eventually(ctx, func() error {
			_, err := p.Send(ctx, within(brief, order(1)))
			return err
		}).MustPassRepeatedly(2).Should(And(haveCode(broker.SystemBusy), beUndelivered()))
		Expect(c.stored()).To(BeZero())
	})

	It("may be delivered if the reply is lost", limit, func(ctx SpecContext) {
		c.a.Inject(broker.LoseReply())
		waiting, giveUp := context.WithCancel(ctx)
		defer giveUp()
		done := sendAside(waiting, c.producer(ctx, patient()), order(1))
		Eventually(ctx, c.stored).Should(Equal(1))
		giveUp()
		Eventually(ctx, done).Should(Receive(And(failWith(context.Canceled), HaveField("Err", beInDoubt()))))
	})

	It("stays in doubt when a later attempt is plainly refused", limit, func(ctx SpecContext) {
		c.a.Inject(broker.LoseConnection().Times(1))
		c.a.Inject(broker.Answer(broker.MessageIllegal).Times(1))
		Expect(errorOf(c.producer(ctx, patient()).Send(ctx, order(1)))).To(And(haveCode(broker.MessageIllegal), beInDoubt()))
	})

	It("is the only kind that MaybeDelivered denies", func() {
		Expect(producer.MaybeDelivered(nil)).To(BeTrue())
		Expect(producer.MaybeDelivered(errors.New("another's"))).To(BeTrue())
	})
})

var _ = Describe("A budget", func() {
	// The options are ample, so that only the message's own budget can end a send.
	DescribeTable("ends a send that waits", func(ctx SpecContext, stall func(cluster) producer.Option) {
		c := startCluster(2)
		p := c.coldProducer(producer.WithTimeout(time.Hour), producer.WithDialTimeout(time.Hour), stall(c))
		start := time.Now()
		Expect(errorOf(p.Send(ctx, within(brief, order(1))))).To(MatchError(context.DeadlineExceeded))
		Expect(time.Since(start)).To(BeNumerically(">=", brief))
	},
		Entry("for a look-up", limit, func(c cluster) (none producer.Option) {
			c.NameServer(0).Freeze()
			return none
		}),
		Entry("for a dial", limit, func(c cluster) producer.Option { return neverConnecting(c.a, c.b) }),
		Entry("for an answer", limit, func(c cluster) (none producer.Option) {
			c.inject(broker.LoseReply())
			return none
		}),
	)

	It("comes from WithTimeout for a blocking call, whatever its context allows", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.Freeze()
		Expect(errorOf(c.coldProducer(producer.WithTimeout(brief)).Send(ctx, order(1)))).To(MatchError(context.DeadlineExceeded))
		Expect(ctx.Err()).NotTo(HaveOccurred())
	})

	It("is shortened by a blocking call's context", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.Freeze()
		Expect(errorOf(c.coldProducer().Send(briefly(ctx), within(time.Hour, order(1))))).To(MatchError(context.DeadlineExceeded))
	})

	It("comes from WithAsyncTimeout for an async message", limit, func(ctx SpecContext) {
		c := startCluster(1)
		c.a.Freeze()
		p := c.coldProducer(producer.WithTimeout(time.Hour), producer.WithAsyncTimeout(brief))
		Expect(errorOf(viaCallback(ctx, p, order(1)))).To(MatchError(context.DeadlineExceeded))
	})
})

// neverConnecting makes dials to some brokers hang, as a firewall that drops packets does.
func neverConnecting(brokers ...*broker.Server) producer.Option {
	return producer.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		for _, b := range brokers {
			if addr == b.Addr() {
				<-ctx.Done()
			}
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	})
}
