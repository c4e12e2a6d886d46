package protocol_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

var _ = Describe("A trace record", func() {
	readable := func(record []byte) string {
		return strings.NewReplacer("\x01", "|", "\x02", ";").Replace(string(record))
	}

	It("of a send is the one that Java wrote", func() {
		trace := protocol.PubTrace{
			At: 1798220208793, Region: "DefaultRegion", Group: "wire-producer", Topic: "Wire",
			MessageID: "FD0000000000000000000000000000026A8B5FFD2B277F602A8F001D", Tag: "TagA", Keys: "order-1",
			BrokerAddr: "127.0.0.1:21811", BodySize: 5, CostMillis: 38, OffsetID: "7F00000100005597000000000234D3B8", Success: true,
		}
		recorded := request("trace", protocol.SendMessageV2)
		Expect(trace.Append(nil)).To(Equal(recorded.Body))
		Expect(protocol.ParseSendRequest(recorded.Frame)).To(
			And(HaveField("Topic", protocol.TraceTopic), HaveField("Group", HavePrefix(protocol.TraceGroup))))
	})

	DescribeTable("of a decision has Java's name for it, and null for what is absent",
		func(decision int, name string) {
			trace := protocol.EndTransactionTrace{
				At: 1, Region: "r", Group: "g", Topic: "t", MessageID: "ID", BrokerAddr: "b:1", TransactionID: "TX",
				Decision: int32(decision), FromCheck: true,
			}
			Expect(readable(trace.Append(nil))).To(Equal("EndTransaction|1|r|g|t|ID|null|null|b:1|2|TX|" + name + "|true;"))
		},
		Entry("on commit", protocol.FlagCommit, "COMMIT_MESSAGE"),
		Entry("on rollback", protocol.FlagRollback, "ROLLBACK_MESSAGE"),
		Entry("when unknown", 0, "UNKNOW"),
	)

	It("of a recall follows the records before it", func() {
		trace := protocol.RecallTrace{At: 1, Region: "r", Group: "g", Topic: "t", MessageID: "ID"}
		Expect(readable(trace.Append([]byte("Pub\x02")))).To(Equal("Pub;Recall|1|r|g|t|ID|false;"))
	})
})
