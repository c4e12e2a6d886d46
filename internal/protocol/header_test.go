package protocol_test

import (
	"encoding/base64"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

type typedHeader interface{ Fields() remoting.Fields }

// expectCodec checks that fields decode to want, and that want encodes to them.
func expectCodec[H typedHeader](parse func(remoting.Fields) (H, error), fields remoting.Fields, want H) {
	GinkgoHelper()
	Expect(parse(fields)).To(Equal(want))
	Expect(want.Fields().Map()).To(Equal(fields.Map()))
}

func fieldsOf(pairs ...string) (fields remoting.Fields) {
	for i := 0; i < len(pairs); i += 2 {
		fields.Add(pairs[i], pairs[i+1])
	}
	return fields
}

var _ = Describe("A send's header", func() {
	It("is read as Java wrote it", func() {
		Expect(protocol.ParseSendRequest(request("send-zlib", protocol.SendMessageV2).Frame)).To(Equal(protocol.SendRequest{
			Group: "wire-producer", Topic: "Wire", Broker: "broker-a", QueueID: 2, SysFlag: 0x301, BornAt: 1798220189656,
			Properties:   "UNIQ_KEY\x01FD0000000000000000000000000000026A8B5FFD2B277F5FDFD40014\x02WAIT\x01true",
			DefaultTopic: "TBW102", DefaultTopicQueues: 4,
		}))
	})

	It("is written as Java wrote it, in every recorded send", func() {
		for _, r := range requestsWith(protocol.SendMessageV2, protocol.SendBatchMessage, protocol.SendReplyMessageV2) {
			unsigned := without(r.Fields, protocol.FieldAccessKey, protocol.FieldSecurityToken, protocol.FieldSignature)
			if r.Code == protocol.SendBatchMessage { // Unlike Java, we repeat the broker for proxies up to 5.3.2.
				unsigned.Add("bname", r.Fields.Get("n"))
			}
			Expect(must(protocol.ParseSendRequest(r.Frame)).Fields().Map()).To(Equal(unsigned.Map()), r.name)
		}
	})

	It("has long names under the older codes", func() {
		limit := 0
		want := protocol.SendRequest{
			Group: "g", Topic: "t", Broker: "b", QueueID: -1, SysFlag: 1, Flag: -7, BornAt: 1 << 40, Properties: "p",
			Batch: true, DefaultTopic: "d", DefaultTopicQueues: 8, ReconsumeTimes: 3, MaxReconsumeTimes: &limit,
		}
		fields := fieldsOf("producerGroup", "g", "topic", "t", "bname", "b", "queueId", "-1", "sysFlag", "1", "flag", "-7",
			"bornTimestamp", "1099511627776", "properties", "p", "batch", "true", "defaultTopic", "d",
			"defaultTopicQueueNums", "8", "reconsumeTimes", "3", "maxReconsumeTimes", "0", "unitMode", "false")
		Expect(want.LongFields()).To(ConsistOf(fields))
		for _, code := range []int{protocol.SendMessage, protocol.SendReplyMessage} {
			Expect(protocol.ParseSendRequest(&remoting.Frame{Code: code, Fields: fields})).To(Equal(want))
		}
	})

	It("names the default topic by itself, and has no empty value", func() {
		fields := protocol.SendRequest{Topic: "t"}.Fields()
		Expect(fields.Map()).To(And(HaveKeyWithValue("c", "TBW102"), HaveKeyWithValue("d", "4"), Not(ContainElement(""))))
	})

	DescribeTable("is refused, with the field's name,",
		func(key, value string) {
			fields := without(protocol.SendRequest{Topic: "t"}.Fields(), key)
			fields.Add(key, value)
			_, err := protocol.ParseSendRequest(&remoting.Frame{Code: protocol.SendMessageV2, Fields: fields})
			Expect(err).To(And(MatchError(protocol.ErrMalformed), MatchError(ContainSubstring(`field "%s"`, key))))
		},
		Entry("without a topic", "b", ""),
		Entry("with a queue that is no number", "e", "one"),
		Entry("with a flag beyond 32 bits", "h", "2147483648"),
	)
})

var _ = Describe("A recorded header is read and written as Java did", func() {
	const halfID = "FD0000000000000000000000000000026A8B5FFD2B277F5FED0C001A"

	It("for a send's response", func() {
		expectCodec(protocol.ParseSendResponse, response("stored-slave-not-available-json").Fields, protocol.SendResponse{
			OffsetIDs: "7F000001000055A100000000000F1CD3", Offset: 1, Region: "DefaultRegion", TraceOn: true,
		})
	})

	It("for a route request", func() {
		expectCodec(protocol.ParseRouteRequest, request("route-found-binary", protocol.GetRoute).Fields,
			protocol.RouteRequest{Topic: "Wire"})
	})

	It("for unregistering", func() {
		expectCodec(protocol.ParseUnregisterRequest, request("unregister-json", protocol.UnregisterClient).Fields,
			protocol.UnregisterRequest{ClientID: "127.0.0.1@main", ProducerGroup: "wire-producer"})
	})

	It("for a transaction check", func() {
		expectCodec(protocol.ParseCheckTransactionRequest, request("transaction-check-back", protocol.CheckTransactionState).Fields,
			protocol.CheckTransactionRequest{
				QueueOffset: 3, CommitLogOffset: 37015450, MessageID: halfID, TransactionID: halfID,
				OffsetID: "7F00000100005597000000000234CF9A",
			})
	})

	It("for the answer to a transaction check", func() {
		expectCodec(protocol.ParseEndTransactionRequest, request("transaction-check-back", protocol.EndTransaction).Fields,
			protocol.EndTransactionRequest{
				Group: "wire-tx", QueueOffset: 3, CommitLogOffset: 37015450, Decision: protocol.FlagCommit,
				FromCheck: true, MessageID: halfID, TransactionID: halfID,
			})
	})

	It("for a rollback", func() {
		Expect(protocol.ParseEndTransactionRequest(request("transaction-rollback", protocol.EndTransaction).Fields)).To(And(
			HaveField("Decision", BeEquivalentTo(protocol.FlagRollback)), HaveField("Broker", "broker-a"), HaveField("FromCheck", false)))
	})

	It("for a pushed reply", func() {
		fields := request("request-reply", protocol.PushReply).Fields
		reply := must(protocol.ParsePushReplyRequest(fields))
		Expect(reply).To(And(HaveField("Topic", protocol.ReplyTopic("DefaultCluster")), HaveField("BornHost", "127.0.0.1:52022"),
			HaveField("StoreHost", "127.0.0.1:21911"), HaveField("StoredAt", int64(1798220399482))))
		Expect(protocol.ParseProperties(reply.Properties)).To(And(
			HaveKeyWithValue(protocol.PropMessageType, protocol.ReplyMessageType),
			HaveKeyWithValue(protocol.PropReplyTo, "127.0.0.1@requester"),
			HaveKeyWithValue(protocol.PropTTL, "8000"), HaveKey(protocol.PropCorrelationID)))
		Expect(without(reply.Fields(), "batch")).To(ConsistOf(fields))
	})

	It("for a pull", func() {
		expectCodec(protocol.ParsePullRequest, without(request("pull-compressed", protocol.PullMessage).Fields, "ReqT"),
			protocol.PullRequest{
				Group: "wire-consumer", Topic: "Wire", Broker: "broker-a", QueueID: 2, MaxMessages: 32,
				SysFlag: protocol.PullFlagSubscription, SuspendMillis: 20000, Expression: "*", ExpressionType: "TAG",
			})
	})

	It("for a pull's response", func() {
		expectCodec(protocol.ParsePullResponse, response("pull").Fields, protocol.PullResponse{NextOffset: 6, MaxOffset: 6})
	})
})

var _ = Describe("A header that 4.9.8 was not seen to use has its documented names", func() {
	It("for a 5.x send's response", func() {
		expectCodec(protocol.ParseSendResponse,
			fieldsOf("msgId", "A,B", "queueId", "3", "queueOffset", "9", "transactionId", "T", "recallHandle", "H", "TRACE_ON", "false"),
			protocol.SendResponse{OffsetIDs: "A,B", QueueID: 3, Offset: 9, TransactionID: "T", RecallHandle: "H"})
	})

	It("for a queue's offset", func() {
		expectCodec(protocol.ParseQueueOffsetRequest, fieldsOf("topic", "t", "queueId", "2", "bname", "b"),
			protocol.QueueOffsetRequest{Topic: "t", QueueID: 2, Broker: "b"})
		expectCodec(protocol.ParseQueueOffsetResponse, fieldsOf("offset", "5000000000"), protocol.QueueOffsetResponse{Offset: 5e9})
	})

	It("for a recall", func() {
		expectCodec(protocol.ParseRecallRequest, fieldsOf("producerGroup", "g", "topic", "t", "bname", "b", "recallHandle", "h"),
			protocol.RecallRequest{Group: "g", Topic: "t", Broker: "b", Handle: "h"})
		expectCodec(protocol.ParseRecallResponse, fieldsOf("msgId", "ID"), protocol.RecallResponse{MessageID: "ID"})
	})
})

var _ = Describe("A send's response", func() {
	It("is not made up from an error's header", func() {
		_, err := protocol.ParseSendResponse(response("error-topic-not-exist-json").Fields)
		Expect(err).To(MatchError(protocol.ErrMalformed))
	})

	It("leaves tracing on unless it says otherwise", func() {
		Expect(protocol.ParseSendResponse(without(response("send-json").Fields, "TRACE_ON"))).To(HaveField("TraceOn", true))
	})
})

var _ = Describe("A recall handle", func() {
	encode := func(text string) string { return base64.URLEncoding.EncodeToString([]byte(text)) }

	It("is its parts in padded, URL-safe Base64", func() {
		handle := protocol.RecallHandle{Topic: "orders", Broker: "a~~~", DueAt: 1700000000001, MessageID: "ID"}
		Expect(handle.String()).To(Equal(encode("v1 orders a~~~ 1700000000001 ID")))
		Expect(protocol.ParseRecallHandle(handle.String())).To(Equal(handle))
	})

	DescribeTable("is malformed",
		func(handle string) {
			Expect(protocol.ParseRecallHandle(handle)).Error().To(MatchError(protocol.ErrMalformed))
		},
		Entry("if it is not Base64", "!!"),
		Entry("with another version", encode("v2 t b 1 ID")),
		Entry("with a part missing", encode("v1 t b 1")),
		Entry("with a time that is no number", encode("v1 t b soon ID")),
	)
})

var _ = Describe("A heartbeat", func() {
	It("is read and written as Java did", func() {
		body := request("heartbeat-json", protocol.Heartbeat).Body
		beat := protocol.HeartbeatBody{
			ClientID:  "127.0.0.1@main",
			Producers: []protocol.ProducerData{{Group: "wire-producer"}, {Group: "CLIENT_INNER_PRODUCER"}},
		}
		Expect(beat.Encode()).To(MatchJSON(body))
		Expect(protocol.ParseHeartbeatBody(body)).To(HaveField("Producers", beat.Producers))
	})

	It("is read from the official Go consumer, whose tag hashes are strings", func() {
		beat := must(protocol.ParseHeartbeatBody([]byte(`{"clientID":"c","consumerDataSet":[{"groupName":"g",
			"consumeType":"CONSUME_PASSIVELY","messageModel":"CLUSTERING","consumeFromWhere":"CONSUME_FROM_LAST_OFFSET",
			"subscriptionDataSet":[{"topic":"t","subString":"A","codeSet":["65"],"subVersion":1700000000000000000}]}]}`)))
		Expect(beat.Consumers).To(ConsistOf(protocol.ConsumerData{
			Group: "g", ConsumeType: "CONSUME_PASSIVELY", MessageModel: "CLUSTERING", ConsumeFrom: "CONSUME_FROM_LAST_OFFSET",
			Subscriptions: []protocol.Subscription{{Topic: "t", Expression: "A", Version: 17e17}},
		}))
	})

	It("is malformed without a body", func() {
		Expect(protocol.ParseHeartbeatBody(nil)).Error().To(MatchError(protocol.ErrMalformed))
	})
})

var _ = DescribeTable("A recorded result has RocketMQ's name",
	func(name, want string) { Expect(protocol.ResultName(response(name).Code)).To(Equal(want)) },
	EntryDescription("in %s: %s"),
	Entry(nil, "send-json", "SUCCESS"),
	Entry(nil, "error-queue-id-json", "SYSTEM_ERROR"),
	Entry(nil, "error-system-busy-json", "SYSTEM_BUSY"),
	Entry(nil, "error-unsupported-code-json", "REQUEST_CODE_NOT_SUPPORTED"),
	Entry(nil, "stored-slave-not-available-json", "SLAVE_NOT_AVAILABLE"),
	Entry(nil, "error-message-illegal", "MESSAGE_ILLEGAL"),
	Entry(nil, "error-service-not-available-json", "SERVICE_NOT_AVAILABLE"),
	Entry(nil, "error-no-permission", "NO_PERMISSION"),
	Entry(nil, "error-topic-not-exist-json", "TOPIC_NOT_EXIST"),
	Entry(nil, "pull-no-new-message", "PULL_NOT_FOUND"),
)

var _ = It("An unknown result is named by its number", func() {
	Expect(protocol.ResultName(99)).To(Equal("CODE_99"))
})
