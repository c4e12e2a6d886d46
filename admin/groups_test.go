package admin_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/admin"
	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/internal/protocol"
)

var _ = onBothVersions("A group", func(version broker.Version) {
	var (
		s      *stage
		middle time.Time // between the two batches of broker-a, and nearer to the first
	)
	BeforeEach(func(ctx SpecContext) {
		s = newStage(version)
		s.fill(ctx, a, 5)
		middle = s.Now().Add(time.Minute)
		s.Advance(time.Hour)
		s.fill(ctx, a, 5)
		s.join(ctx)
		s.save(ctx, a, 7)
	}, NodeTimeout(time.Minute))

	It("is listed with each member once", inTime, func(ctx SpecContext) {
		member := And(HaveField("ClientID", "worker-1"), HaveField("Language", "GO"), HaveField("Addr", HavePrefix("127.0.0.1:")))
		Expect(s.admin.Groups(ctx)).To(ConsistOf(And(HaveField("Name", "billing"), HaveField("Members", ConsistOf(member)))))
		s.leave(ctx)
		Expect(s.admin.Groups(ctx)).To(Equal([]admin.Group{{Name: "billing"}}))
	})

	It("lags in each queue, also where it has saved no offset yet", inTime, func(ctx SpecContext) {
		s.fill(ctx, b, 2)
		lag, err := s.admin.Lag(ctx, "billing")
		Expect(err).NotTo(HaveOccurred())
		Expect(lag.Members).To(HaveLen(1))
		Expect(lag.Queues).To(Equal([]admin.QueueLag{{Queue: orders(a), Offset: 7, End: 10, Lag: 3}, {Queue: orders(b), End: 2, Lag: 2}}))
	})

	It("lags by the age of the first message that waits", inTime, func(ctx SpecContext) {
		s.save(ctx, a, 4)
		stored := s.Messages("orders")[4].StoredAt
		least := time.Since(stored)
		lag, err := s.admin.Lag(ctx, "billing")
		Expect(err).NotTo(HaveOccurred())
		Expect(lag.Queues[0].OldestAge).To(And(BeNumerically(">=", least), BeNumerically("<=", time.Since(stored)+time.Millisecond)))
	})

	It("shows the lag that it can when a broker is down", inTime, func(ctx SpecContext) {
		s.Broker(b).Kill()
		lag, err := s.admin.Lag(ctx, "billing")
		Expect(err).To(missOnly(b))
		Expect(lag.Queues).To(ConsistOf(HaveField("Queue", orders(a))))
	})

	It("is not found by a mistyped name, and not created by it", inTime, func(ctx SpecContext) {
		Expect(s.admin.Lag(ctx, "biling")).Error().To(MatchError(admin.ErrGroupNotFound))
		Expect(s.admin.Reset(ctx, "biling", admin.Latest)).Error().To(MatchError(admin.ErrGroupNotFound))
		Expect(s.admin.Reset(ctx, "biling", admin.Latest, "orders")).Error().To(MatchError(admin.ErrGroupNotFound))
		Expect(s.admin.Replay(ctx, "biling")).Error().To(MatchError(admin.ErrGroupNotFound))
		Expect(s.admin.Reset(ctx, "billing", admin.Latest, "ordres")).Error().To(MatchError(connect.ErrTopicNotFound))
		Expect(s.Groups()).NotTo(ContainElement(HaveField("Name", "biling")))
	})

	DescribeTable("that is stopped is reset as planned", func(ctx SpecContext, to func() admin.Start, offset int) {
		s.leave(ctx)
		moves := []admin.Move{{Queue: orders(a), From: 7, To: int64(offset)}}
		Expect(s.admin.PlanReset(ctx, "billing", to())).To(Equal(moves))
		Expect(s.saved()[0]).To(BeEquivalentTo(7))
		Expect(s.admin.Reset(ctx, "billing", to())).To(Equal(moves))
		Expect(s.saved()[0]).To(BeEquivalentTo(offset))
	},
		Entry("to the start", inTime, func() admin.Start { return admin.Earliest }, 0),
		Entry("to the end", inTime, func() admin.Start { return admin.Latest }, 10),
		Entry("to the first message after a time", inTime, func() admin.Start { return admin.At(middle) }, 5),
		Entry("to the end by a time after all", inTime, func() admin.Start { return admin.At(middle.AddDate(1, 0, 0)) }, 10),
	)

	It("that runs is told of a reset, also in a queue without an offset", inTime, func(ctx SpecContext) {
		s.fill(ctx, b, 2)
		Expect(s.admin.Reset(ctx, "billing", admin.Latest, "orders")).To(Equal([]admin.Move{{Queue: orders(a), From: 7, To: 10}, {Queue: orders(b), To: 2}}))
		if version == broker.Version5 {
			s.save(ctx, a, 8)
			Expect(s.saved()).To(Equal([]int64{10, 2}))
			return
		}
		var told []int64
		for range 2 {
			offsets, err := protocol.ParseQueueTable[int64]((<-s.pushed).Body)
			Expect(err).NotTo(HaveOccurred())
			told = append(told, offsets[offsets.Queues()[0]])
		}
		Expect(told).To(ConsistOf(int64(10), int64(2)))
	})
})

var _ = It("A group's lag leaves out messages that the broker has dropped", inTime, func(ctx SpecContext) {
	s := newStage(broker.Version5, broker.WithCapacity(256<<10), broker.WithDropOldest())
	s.join(ctx)
	for range 10 {
		s.send(ctx, a, string(make([]byte, 60<<10)))
	}
	held := s.MessageCount("orders")
	Expect(held).To(BeNumerically("<", 10))
	Expect(s.admin.Lag(ctx, "billing")).To(HaveField("Queues", ContainElement(And(HaveField("End", int64(10)), HaveField("Lag", int64(held))))))
})
