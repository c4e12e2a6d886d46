package broker_test

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

var _ = DescribeTable("A broker's set-up makes it refuse, in a real broker's words,",
	func(ctx SpecContext, setUp broker.Option, refused *remoting.Frame, code broker.Code, words string, taken *remoting.Frame) {
		b := start(setUp)
		c := dial(ctx, b.Addr())
		Expect(c.ask(refused)).To(And(haveCode(code), HaveField("Remark", ContainSubstring(words))))
		Expect(b.Messages(topic)).To(BeEmpty())
		Expect(c.ask(taken)).To(beOK())
	},
	Entry("a message without keys on a compaction topic", inTime, broker.WithCompactionTopic(topic, 1),
		send("a"), broker.MessageIllegal, "Required message key is missing", send("b", "KEYS", "k")),
	Entry("a timer, but not a delay level", inTime, broker.WithoutTimers(),
		send("a", "TIMER_DELAY_SEC", "5"), broker.SystemError, "timer message is not enabled", send("b", "DELAY", "1")),
	Entry("a half message", inTime, broker.WithoutTransactions(),
		send("a", "TRAN_MSG", "true"), broker.NoPermission, "sending transaction message is forbidden", send("b")),
	Entry("a queue that the topic lacks, on 5.x", inTime, broker.Option{},
		with(send("a"), "e", "4"), broker.InvalidParameter, "request queueId[4] is illegal", send("b")),
	Entry("a queue that the topic lacks, on 4.9", inTime, broker.WithVersion(broker.Version4),
		with(send("a"), "e", "4"), broker.SystemError, "request queueId[4] is illegal", send("b")),
)

var _ = It("A compaction topic acknowledges a batch, and drops its messages without keys", inTime, func(ctx SpecContext) {
	b := start(broker.WithCompactionTopic(topic, 1))
	c := dial(ctx, b.Addr())
	Expect(c.ask(sendBatch("lost", "lost too"))).To(beOK())

	mixed := sendBatch("lost")
	mixed.Body = protocol.AppendEntry(mixed.Body, 0, []byte("kept"), protocol.AppendKeys(nil, []string{"k"}))
	Expect(c.ask(mixed)).To(beOK())
	Expect(bodies(b)()).To(ConsistOf("kept"))
})

var _ = It("A recall by the time that was sent withdraws a copy that arrives after it", inTime, func(ctx SpecContext) {
	b := start()
	c, due := dial(ctx, b.Addr()), time.Now().Add(time.Hour).UnixMilli()
	handle := protocol.RecallHandle{Topic: topic, Broker: b.Name(), DueAt: due, MessageID: "late"}
	Expect(c.ask(&remoting.Frame{Code: protocol.RecallMessage, Fields: protocol.RecallRequest{Topic: topic, Handle: handle.String()}.Fields()})).To(beOK())
	for _, id := range []string{"late", "other"} {
		Expect(c.ask(send(id, "UNIQ_KEY", id, "TIMER_DELIVER_MS", strconv.FormatInt(due, 10)))).To(beOK())
	}
	b.Advance(2 * time.Hour)
	Expect(bodies(b)()).To(ConsistOf("other"))
})
