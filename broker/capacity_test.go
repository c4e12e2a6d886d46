package broker_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

var _ = Describe("A full broker that drops its oldest messages", func() {
	const room = 3 // messages
	var (
		b *broker.Server
		c *client
	)
	open := func(ctx SpecContext) {
		b = start(broker.WithCapacity(100_000), broker.WithDropOldest())
		c = dial(ctx, b.Addr())
	}
	large := func(name string, properties ...string) *remoting.Frame {
		return send(name+strings.Repeat(" ", 30_000), append(properties, protocol.PropID, name)...)
	}
	overflow := func() {
		GinkgoHelper()
		for range 2 * room {
			Expect(c.ask(large("filler"))).To(beOK())
		}
	}
	half := []string{protocol.PropTransaction, "true", protocol.PropProducerGroup, group}
	timed := []string{protocol.PropDelaySeconds, "7200"}
	decide := func(receipt *remoting.Frame, decision int32) *remoting.Frame {
		GinkgoHelper()
		sent, err := protocol.ParseSendResponse(receipt.Fields)
		Expect(err).NotTo(HaveOccurred())
		_, position, err := protocol.ParseOffsetID(sent.OffsetIDs)
		Expect(err).NotTo(HaveOccurred())
		header := protocol.EndTransactionRequest{Group: group, QueueOffset: sent.Offset, CommitLogOffset: position, Decision: decision}
		return c.ask(&remoting.Frame{Code: protocol.EndTransaction, Fields: header.Fields()})
	}
	giveUp := func(*remoting.Frame) {
		for range 15 {
			b.Advance(time.Minute)
		}
	}

	DescribeTable("keeps, within its capacity,", func(ctx SpecContext, properties []string, deliver func(receipt *remoting.Frame)) {
		open(ctx)
		receipt := c.ask(large("waiting", properties...))
		overflow()
		Expect(b.MessageCount(topic)).To(Equal(room - 1))
		deliver(receipt)
		Expect(bodies(b)()).To(ContainElement(HavePrefix("waiting")))
		overflow()
		Expect(bodies(b)()).To(And(HaveLen(room), HaveEach(HavePrefix("filler"))))
	},
		Entry("a delayed message until it is due", inTime, []string{protocol.PropDelay, "18"}, func(*remoting.Frame) { b.Advance(2 * time.Hour) }),
		Entry("a timed message until it is due", inTime, timed, func(*remoting.Frame) { b.Advance(2 * time.Hour) }),
		Entry("a transaction until it is committed", inTime, half, func(r *remoting.Frame) { Expect(decide(r, protocol.FlagCommit)).To(beOK()) }),
		Entry("a transaction for the answer to its last check", inTime, half, func(r *remoting.Frame) {
			giveUp(r)
			Expect(decide(r, protocol.FlagCommit)).To(beOK())
		}),
	)

	DescribeTable("has room again after", func(ctx SpecContext, properties []string, end func(receipt *remoting.Frame)) {
		open(ctx)
		receipt := c.ask(large("waiting", properties...))
		overflow()
		end(receipt)
		overflow()
		Expect(b.MessageCount(topic)).To(Equal(room))
	},
		Entry("a rollback", inTime, half, func(r *remoting.Frame) { Expect(decide(r, protocol.FlagRollback)).To(beOK()) }),
		Entry("a transaction that it gives up", inTime, half, func(r *remoting.Frame) { giveUp(r); b.Advance(time.Minute) }),
		Entry("a half message that it never checks", inTime, append([]string{protocol.PropDelay, "1"}, half...), func(*remoting.Frame) {}),
		Entry("a recall", inTime, timed, func(r *remoting.Frame) {
			header := protocol.RecallRequest{Topic: topic, Handle: r.Fields.Get("recallHandle")}
			Expect(c.ask(&remoting.Frame{Code: protocol.RecallMessage, Fields: header.Fields()})).To(beOK())
		}),
		Entry("a timer whose topic is gone", inTime, timed, func(*remoting.Frame) {
			b.DeleteTopic(topic)
			b.Advance(2 * time.Hour)
			Expect(b.CreateTopic(topic, 1)).To(Succeed())
		}),
	)

	It("refuses one more waiting message when they alone fill it, and still takes a commit", inTime, func(ctx SpecContext) {
		open(ctx)
		receipt := c.ask(large("half", half...))
		for range room - 1 {
			Expect(c.ask(large("timed", timed...))).To(beOK())
		}
		Expect(c.ask(large("excess", timed...))).To(haveCode(broker.ServiceNotAvailable))

		Expect(decide(receipt, protocol.FlagCommit)).To(beOK())
		b.Advance(2 * time.Hour)
		Expect(bodies(b)()).To(HaveExactElements(HavePrefix("half"), HavePrefix("timed"), HavePrefix("timed")))
	})
})
