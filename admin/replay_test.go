package admin_test

import (
	"context"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/admin"
	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

const retries, deadLetters = "%RETRY%billing", "%DLQ%billing"

// deadLetter gives up on a message, as a member of "billing" would.
func (s *stage) deadLetter(ctx context.Context, broker, offsetID string) {
	GinkgoHelper()
	_, offset, err := protocol.ParseOffsetID(offsetID)
	Expect(err).NotTo(HaveOccurred())
	header := protocol.SendBackRequest{Group: s.raw.OnWire("billing"), CommitLogOffset: offset, DelayLevel: -1}
	s.ask(ctx, broker, &remoting.Frame{Code: protocol.SendMessageBack, Fields: header.Fields()})
	Expect(s.Broker(broker).Register()).To(Succeed())
}

// lock asks for, or with [protocol.UnlockQueues] gives up, a queue of broker-a.
func (s *stage) lock(ctx context.Context, code int, topic string) *remoting.Frame {
	GinkgoHelper()
	body := protocol.LockRequest{Group: "billing", ClientID: "worker-1", Queues: []protocol.MessageQueue{{Topic: topic, Broker: a}}}
	return s.ask(ctx, a, &remoting.Frame{Code: code, Body: body.Encode()})
}

func sent(n int64) OmegaMatcher { return HaveField("Sent", n) }

var _ = onBothVersions("A replay", func(version broker.Version) {
	var s *stage
	BeforeEach(func(ctx SpecContext) {
		s = newStage(version)
		s.join(ctx)
	}, NodeTimeout(time.Minute))

	It("has nothing to do for a group without dead letters", inTime, func(ctx SpecContext) {
		Expect(s.admin.Replay(ctx, "billing")).To(BeEmpty())
	})

	It("gives a dead letter to its group alone and at once, as it was and with no retry used", inTime, func(ctx SpecContext) {
		s.send(ctx, a, "A-17", protocol.PropID, "id", protocol.PropTags, "paid", protocol.PropKeys, "k", "shop", "9", protocol.PropDelay, "3")
		s.Advance(time.Minute)
		s.deadLetter(ctx, a, s.Messages("orders")[0].OffsetID)
		Expect(s.admin.PlanReplay(ctx, "billing")).To(ConsistOf(sent(1)))
		Expect(s.Messages(retries)).To(BeEmpty())

		Expect(s.admin.Replay(ctx, "billing")).To(ConsistOf(sent(1)))
		Expect(s.Messages(retries)).To(ConsistOf(And(
			haveBody("A-17"), HaveField("ID", "id"), HaveField("Tag", "paid"), HaveField("Keys", ConsistOf("k")), HaveField("ReconsumeTimes", 0),
			HaveField("Properties", And(HaveKeyWithValue("shop", "9"), HaveKeyWithValue(protocol.PropRetryTopic, "orders"), Not(HaveKey(protocol.PropDelay)))),
		)))
		Expect(s.MessageCount("orders")).To(Equal(1))
	})

	It("repeats nothing after a failure or a success, and takes what has died since", inTime, func(ctx SpecContext) {
		var all []string
		for i := range 40 {
			all = append(all, strconv.Itoa(i))
			if i == 35 {
				all[i] = "too large"
			}
			s.deadLetter(ctx, a, s.send(ctx, a, all[i]))
		}
		s.Broker(a).Inject(broker.SizeLimit(4))
		counts, err := s.admin.Replay(ctx, "billing")
		Expect(err).To(missOnly(a))
		Expect(counts).To(ConsistOf(sent(35)))

		s.Broker(a).ClearFaults()
		Expect(s.admin.Replay(ctx, "billing")).To(ConsistOf(sent(5)))
		Expect(s.admin.Replay(ctx, "billing")).To(ConsistOf(sent(0)))
		s.deadLetter(ctx, a, s.Messages(retries)[0].OffsetID)
		Expect(s.admin.Replay(ctx, "billing")).To(ConsistOf(sent(1)))
		Expect(s.bodies(retries)).To(Equal(append(all, "0")))
	})

	It("repeats nothing after it was interrupted", inTime, func(ctx SpecContext) {
		for range 20 {
			s.deadLetter(ctx, a, s.send(ctx, a, "m"))
		}
		s.Broker(a).Inject(broker.Latency(20 * time.Millisecond))
		running, interrupt := context.WithCancel(ctx)
		go func() {
			defer interrupt()
			_, _ = s.WaitMessages(ctx, retries, 1)
		}()
		_, _ = s.admin.Replay(running, "billing") // On a slow machine it may finish.
		s.Broker(a).ClearFaults()
		Expect(s.admin.Replay(ctx, "billing")).To(HaveLen(1))
		Expect(s.Messages(retries)).To(HaveLen(20))
	})

	It("skips what no consumer would take", inTime, func(ctx SpecContext) {
		s.deadLetter(ctx, a, s.send(ctx, a, "dead"))
		s.sendTo(ctx, a, deadLetters, "stray")
		Expect(s.admin.Replay(ctx, "billing")).To(ConsistOf(And(sent(1), HaveField("Skipped", int64(1)))))
		Expect(s.bodies(retries)).To(ConsistOf("dead"))
	})

	It("is refused where a group's lock would only make new dead letters", inTime, func(ctx SpecContext) {
		s.deadLetter(ctx, a, s.send(ctx, a, "A-17"))
		s.lock(ctx, protocol.LockQueues, "orders")
		if version == broker.Version5 {
			Expect(s.admin.Replay(ctx, "billing")).Error().To(MatchError(admin.ErrGroupLocked))
			s.lock(ctx, protocol.UnlockQueues, "orders")
		}
		Expect(s.admin.Replay(ctx, "billing")).To(ConsistOf(sent(1)))
		Expect(s.bodies(retries)).To(ConsistOf("A-17"))
		Expect(s.bodies(deadLetters)).To(ConsistOf("A-17"))
		Expect(string(s.lock(ctx, protocol.LockQueues, "orders").Body)).To(ContainSubstring("orders"), "the replay keeps no lock")
	})
})

var _ = It("A replay stops at a lock that it could not see, and loses and repeats nothing", inTime, func(ctx SpecContext) {
	s := newStage(broker.Version5)
	s.deadLetter(ctx, a, s.send(ctx, a, "1"))
	s.deadLetter(ctx, a, s.send(ctx, a, "2"))
	s.lock(ctx, protocol.LockQueues, "unread")
	Expect(s.admin.Replay(ctx, "billing")).Error().To(MatchError(admin.ErrGroupLocked))
	s.lock(ctx, protocol.UnlockQueues, "unread")
	Expect(s.admin.Replay(ctx, "billing")).To(ConsistOf(sent(2)))
	Expect(s.bodies(retries)).To(ConsistOf("1", "2"))
})
