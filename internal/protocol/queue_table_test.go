package protocol_test

import (
	"maps"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

var _ = DescribeTable("A table of queues is read",
	func(body string) {
		Expect(protocol.ParseQueueTable[protocol.QueueStatus]([]byte(body))).To(Equal(protocol.QueueTable[protocol.QueueStatus]{
			{Topic: "t", Broker: "a}:{", QueueID: 1}: {MaxOffset: 7},
		}))
	},
	Entry("with objects as keys", `{"offsetTable":{{"brokerName":"a}:{","queueId":1,"topic":"t"}:{"maxOffset":7}},"topicPutTps":0.0}`),
	Entry("with white space", `{"offsetTable": { {"brokerName": "a}:{", "queueId": 1, "topic": "t"} : {"maxOffset": 7} } }`),
	Entry("with quoted keys", `{"offsetTable":{"{\"brokerName\":\"a}:{\",\"queueId\":1,\"topic\":\"t\"}":{"maxOffset":7}}}`),
)

func FuzzQueueTable(f *testing.F) {
	f.Add(protocol.QueueTable[int64]{{Topic: "t", Broker: `"a"`}: 1, {QueueID: 2}: -3}.Encode())
	f.Fuzz(func(t *testing.T, body []byte) {
		want, err := protocol.ParseQueueTable[int64](body)
		if refused(t, err) {
			return
		}
		if got, err := protocol.ParseQueueTable[int64](want.Encode()); err != nil || !maps.Equal(got, want) {
			t.Fatalf("a round trip gave %v and %v, want %v", got, err, want)
		}
	})
}

func FuzzAdminBodies(f *testing.F) {
	f.Add(protocol.GroupList{Groups: map[string]protocol.GroupConfig{"g": protocol.DefaultGroupConfig("g")}}.Encode())
	f.Add(protocol.GroupMembers{Members: []protocol.GroupMember{{ClientID: "c"}}}.Encode())
	f.Add(protocol.ClusterInfo{Brokers: map[string]protocol.BrokerData{"a": {Addrs: map[int64]string{0: "h:1"}}}}.Encode())
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, err := range []error{
			errorOf(protocol.ParseGroupList(body)), errorOf(protocol.ParseGroupConfig(body)), errorOf(protocol.ParseGroupMembers(body)),
			errorOf(protocol.ParseClusterInfo(body)), errorOf(protocol.ParseTopics(body)), errorOf(protocol.ParseTopicConfigBody(body)),
		} {
			refused(t, err)
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }
