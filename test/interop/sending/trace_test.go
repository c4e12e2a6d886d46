package sending_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

const systemTraceTopic = "RMQ_SYS_TRACE_TOPIC"

var _ = onOpen("RocketMQ's own tools", func(s *stage) {
	It("find the trace of each send by its id or key, once the producer has closed", patience, func(ctx SpecContext) {
		p := s.producer(producer.WithGroup("checkout"), producer.WithTrace(""))
		messages := s.orders(60)
		messages[57].Keys = []string{unique("order")}
		messages[58].Tag, messages[58].Keys = "", nil
		messages[59].DelayLevel = 1
		start := time.Now().Truncate(time.Millisecond)
		sent := append(sendBatch(ctx, p, messages[:10]), sendBatched(ctx, p, messages[10:])...)
		Expect(p.Close(ctx)).To(Succeed())

		pub := func(r receipt, messageType string) OmegaMatcher {
			return And(
				HaveField("Type", "Pub"), HaveField("Success", true), HaveField("MessageType", messageType),
				HaveField("At", And(BeTemporally(">=", start), BeTemporally("<=", time.Now()))),
				HaveField("Region", "DefaultRegion"), HaveField("Group", "checkout"), HaveField("Topic", s.topic),
				HaveField("ID", r.result.ID), HaveField("OffsetID", r.result.OffsetID), HaveField("BrokerAddr", s.addrOf(r.result.Queue.Broker)),
				HaveField("BodySize", len(r.message.Body)),
				// The Java producer also writes "null" for what is absent.
				HaveField("Tag", cmp.Or(r.message.Tag, "null")), HaveField("Keys", cmp.Or(strings.Join(r.message.Keys, " "), "null")))
		}
		traces := s.traces(systemTraceTopic)
		for _, i := range []int{5, 30, 58} {
			Eventually(ctx, traces).WithArguments(sent[i].result.ID).Should(ConsistOf(pub(sent[i], "Normal_Msg")))
		}
		Eventually(ctx, traces).WithArguments(messages[57].Keys[0]).Should(ConsistOf(pub(sent[57], "Normal_Msg")))
		Eventually(ctx, traces).WithArguments(sent[59].result.ID).Should(ConsistOf(pub(sent[59], "Delay_Msg")))
	})

	It("find a transaction's decisions in a topic of the user's choice", patience, func(ctx SpecContext) {
		traceTopic := unique("traces")
		Expect(s.cluster.CreateTopic(ctx, traceTopic, 1)).To(Succeed())
		p := s.producer(producer.WithGroup(s.topic), producer.WithTrace(traceTopic), producer.WithTransactionChecker(commitAll, s.topic))
		rolledBack, checked := transact(ctx, p, s.order(0), producer.Rollback), transact(ctx, p, s.order(1), producer.Unknown)

		half := And(HaveField("Type", "Pub"), HaveField("MessageType", "Trans_Msg_Half"))
		end := func(decision string, fromCheck bool) OmegaMatcher {
			return And(HaveField("Type", "EndTransaction"), HaveField("Topic", s.topic), HaveField("Group", s.topic),
				HaveField("Decision", decision), HaveField("FromCheck", fromCheck))
		}
		Eventually(ctx, s.traces(traceTopic)).WithArguments(rolledBack.result.ID).Should(ContainElements(half, end("ROLLBACK_MESSAGE", false)))
		Eventually(ctx, s.traces(traceTopic)).WithArguments(checked.result.ID).Should(ContainElements(half, end("COMMIT_MESSAGE", true)))
	})

	// The Java 5.x consumer makes no trace of a message with no region.
	It("get a region from each traced message, batched or not", patience, func(ctx SpecContext) {
		p := s.producer(producer.WithTrace(""))
		sent := append(sendBatched(ctx, p, s.orders(20)), send(ctx, p, s.order(20)))
		Expect(s.read(ctx, s.java(), len(sent))).To(HaveEach(HaveField("Properties", HaveKeyWithValue("MSG_REGION", "DefaultRegion"))))
	})

	if s.version == rocketmq.V5 {
		It("find a recall", patience, func(ctx SpecContext) {
			p := s.producer(producer.WithTrace(""))
			sent := send(ctx, p, s.timed(0, time.Hour))
			Expect(p.Recall(ctx, sent.result.RecallHandle)).To(Succeed())
			Eventually(ctx, s.traces(systemTraceTopic)).WithArguments(sent.result.ID).
				Should(ContainElement(And(HaveField("Type", "Recall"), HaveField("Topic", s.topic), HaveField("Success", true))))
		})
	}
})

var _ = onGuarded("a trace", func(s *stage) {
	It("is sent with the producer's credentials and TLS", patience, func(ctx SpecContext) {
		sent := send(ctx, s.producer(producer.WithTrace("")), s.order(0))
		s.topic = systemTraceTopic
		Eventually(ctx, s.stored).Should(ContainElement(HaveField("Keys", ContainElement(sent.result.ID))))
	})
})

// traces returns a look-up like that of mqadmin: by the index of topic, and then by the decoder.
func (s *stage) traces(topic string) func(ctx context.Context, idOrKey string) ([]peer.Trace, error) {
	return func(ctx context.Context, idOrKey string) (found []peer.Trace, err error) {
		messages, err := s.inspector(ctx).Query(ctx, s.target, topic, idOrKey)
		for _, m := range messages {
			for _, trace := range must(s.inspector(ctx).DecodeTrace(ctx, m.Body)) {
				if trace.ID == idOrKey || trace.Keys == idOrKey {
					found = append(found, trace)
				}
			}
		}
		return found, err
	}
}

func (s *stage) addrOf(broker string) string {
	brokers := s.cluster.Brokers()
	return brokers[slices.IndexFunc(brokers, func(b *rocketmq.Server) bool { return b.Name() == broker })].Addr()
}
