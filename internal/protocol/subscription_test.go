package protocol_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

var _ = DescribeTable("A subscription has the sets by which a broker filters for official members",
	func(kind, expression, sets string) {
		encoded, err := json.Marshal(protocol.Subscription{Topic: "t", Expression: expression, ExpressionType: kind})
		Expect(err).NotTo(HaveOccurred())
		Expect(string(encoded)).To(HaveSuffix(sets + "}"))
	},
	Entry("of tags", "TAG", "hello || 订单", `"tagsSet":["hello","订单"],"codeSet":[99162322,1129459]`),
	Entry("of all messages", "TAG", "*", `"tagsSet":[],"codeSet":[]`),
	Entry("of SQL", "SQL92", "a = '||'", `"tagsSet":[],"codeSet":[]`),
)

var _ = It("A broker's saved offsets tell a saved 0 from none", func() {
	saved, err := protocol.ParseSavedOffsets([]byte(`{"offsetTable":{"t@g":{0:0,2:-1}}}`))
	Expect(err).NotTo(HaveOccurred())
	Expect([]bool{saved.Has("g", "t", 0), saved.Has("g", "t", 1), saved.Has("g", "t", 2), saved.Has("t", "g", 0)}).
		To(Equal([]bool{true, false, false, false}))
})

func FuzzGroupBodies(f *testing.F) {
	f.Add([]byte(`{"offsetTable":{"t@g":{0:7}},"consumerIdList":["a"],"lockOKMQSet":[{"queueId":1}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if saved, err := protocol.ParseSavedOffsets(body); err == nil {
			if _, err := protocol.ParseSavedOffsets(saved.Encode()); err != nil {
				t.Errorf("saved offsets do not survive encoding: %v", err)
			}
		}
		if list, err := protocol.ParseConsumerList(body); err == nil {
			if again, _ := protocol.ParseConsumerList(list.Encode()); len(again.ClientIDs) != len(list.ClientIDs) {
				t.Errorf("%q became %q", list.ClientIDs, again.ClientIDs)
			}
		}
		if locks, err := protocol.ParseLockResponse(body); err == nil {
			if again, _ := protocol.ParseLockResponse(locks.Encode()); len(again.Granted) != len(locks.Granted) {
				t.Errorf("%v became %v", locks.Granted, again.Granted)
			}
		}
	})
}
