package conformance_test

import (
	"fmt"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// This file has good requests for scripts to start from, and the steps that many of them share.

const bornAt = "946684800000"

// message returns a send to queue 0, whose id is its body. properties are names and values.
func (s *session) message(body string, properties ...string) request {
	return request{protocol.SendMessageV2, fields{
		"a": s.group, "b": s.topic, "c": protocol.DefaultTopic, "d": "4", "e": "0", "f": "0", "g": bornAt, "h": "0",
		"i": encode(append([]string{protocol.PropID, "id-" + body}, properties...)...), "j": "0", "k": "false", "m": "false",
	}, body}
}

// longNames turns a send into one with the field names of codes 10 and 324.
func longNames(code int, r request) request {
	names := fields{
		"a": "producerGroup", "b": "topic", "c": "defaultTopic", "d": "defaultTopicQueueNums", "e": "queueId", "f": "sysFlag",
		"g": "bornTimestamp", "h": "flag", "i": "properties", "j": "reconsumeTimes", "k": "unitMode", "m": "batch",
	}
	long := request{code, fields{}, r.body}
	for short, value := range r.fields {
		long.fields[names[short]] = value
	}
	return long
}

func (s *session) batch(entries ...string) request {
	r := s.message("").withCode(protocol.SendBatchMessage).with("m", true).with("i", "")
	for _, e := range entries {
		r.body += e
	}
	return r
}

func entry(body string, properties ...string) string {
	encoded := encode(append([]string{protocol.PropID, "id-" + body[:min(len(body), 10)]}, properties...)...)
	return string(protocol.AppendEntry(nil, 7, []byte(body), []byte(encoded)))
}

func encode(properties ...string) string {
	var encoded []byte
	for i := 0; i < len(properties); i += 2 {
		encoded = protocol.AppendProperty(encoded, properties[i], properties[i+1])
	}
	return string(encoded)
}

// pull returns a pull of all tags from queue 0, which is not held.
func (s *session) pull(offset int) request {
	return request{code: protocol.PullMessage, fields: fields{
		"consumerGroup": s.group, "topic": s.topic, "queueId": "0", "queueOffset": strconv.Itoa(offset), "maxMsgNums": "32",
		"sysFlag": strconv.Itoa(protocol.PullFlagSubscription), "commitOffset": "0", "suspendTimeoutMillis": "0",
		"subscription": "*", "subVersion": "0", "expressionType": "TAG",
	}}
}

// onQueue returns a request about queue 0 and the group.
func (s *session) onQueue(code int) request {
	return request{code: code, fields: fields{"consumerGroup": s.group, "topic": s.topic, "queueId": "0"}}
}

func createTopic(name string, queues int) request {
	return request{code: protocol.CreateTopic, fields: fields{
		"topic": name, "defaultTopic": protocol.DefaultTopic, "readQueueNums": strconv.Itoa(queues),
		"writeQueueNums": strconv.Itoa(queues), "perm": "6", "topicFilterType": "SINGLE_TAG", "topicSysFlag": "0", "order": "false",
	}}
}

func lookUp(topic string) request {
	return request{code: protocol.GetRoute, fields: fields{"topic": topic}}
}

func (s *session) producerHeartbeat(clientID string) request {
	return request{code: protocol.Heartbeat, body: fmt.Sprintf(
		`{"clientID":%q,"producerDataSet":[{"groupName":%q}],"consumerDataSet":[]}`, clientID, s.group)}
}

func (s *session) consumerHeartbeat(clientID, tags string, version int) request {
	var codes []int // a real broker filters by these, which are Java's hashes of the tags
	if len(tags) == 1 && tags != "*" {
		codes = append(codes, int(tags[0]))
	}
	return request{code: protocol.Heartbeat, body: fmt.Sprintf(`{"clientID":%q,"producerDataSet":[],"consumerDataSet":[{
		"groupName":%q,"consumeType":"CONSUME_PASSIVELY","messageModel":"CLUSTERING","consumeFromWhere":"CONSUME_FROM_LAST_OFFSET",
		"subscriptionDataSet":[{"topic":%q,"subString":%q,"codeSet":%v,"subVersion":%d,"expressionType":"TAG"}]}]}`,
		clientID, s.group, s.topic, tags, codes, version)}
}

// store sends messages, and waits until consumers can see them all.
func (s *session) store(messages ...request) (last *remoting.Frame) {
	GinkgoHelper()
	for _, m := range messages {
		last = s.broker.must(m)
	}
	offset, err := strconv.Atoi(last.Fields.Get("queueOffset"))
	Expect(err).NotTo(HaveOccurred())
	s.awaitCount(messages[len(messages)-1].fields["b"], offset+1)
	return last
}

func (s *session) awaitCount(topic string, n int) {
	GinkgoHelper()
	s.await(fmt.Sprint(n, " messages in ", topic), func() bool {
		count, _ := strconv.Atoi(s.broker.must(s.onQueue(protocol.GetMaxOffset).with("topic", topic)).Fields.Get("offset"))
		return count >= n
	})
}

// consume notes the first n messages of a topic, once they are there.
func (s *session) consume(topic string, n int) {
	GinkgoHelper()
	s.awaitCount(topic, n)
	s.broker.ask(s.pull(0).with("topic", topic))
}

// consumeNow notes all that the session's topic holds. A real broker shows its messages late but in
// order, so one more message tells when those before it can be seen.
func (s *session) consumeNow() {
	GinkgoHelper()
	s.store(s.message("last"))
	s.broker.ask(s.pull(0))
}

// route notes a topic's route, once it has one.
func (s *session) route(topic string) {
	GinkgoHelper()
	s.await("a route to "+topic, func() bool { return s.nameServer.call(lookUp(topic)).Code == protocol.Success })
	s.nameServer.ask(lookUp(topic))
}

// positionOf returns the commit-log offset in the answer to a send.
func positionOf(receipt *remoting.Frame) int64 {
	GinkgoHelper()
	_, position, err := protocol.ParseOffsetID(receipt.Fields.Get("msgId"))
	Expect(err).NotTo(HaveOccurred())
	return position
}

// sending returns a script that makes some sends, and then looks at what a consumer gets.
func sending(name string, sends func(*session) []request) script {
	return script{name, func(s *session) {
		for _, r := range sends(s) {
			s.broker.ask(r)
		}
		s.consumeNow()
	}}
}

// each returns a request for each value.
func each[T any](values []T, to func(T) request) []request {
	requests := make([]request, len(values))
	for i, value := range values {
		requests[i] = to(value)
	}
	return requests
}
