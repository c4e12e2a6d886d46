package conformance_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/liftoff/liftoff/internal/protocol"
)

const unknownCode = 9999

var administration = []script{
	{"that creates and changes a topic", func(s *session) {
		name := s.topic + "-new"
		s.broker.ask(createTopic(name, 3).with("readQueueNums", 5).with("perm", 4))
		s.route(name)
		s.broker.ask(createTopic(name, 1).with("order", true))
		s.note("%v", dig(s.broker.must(request{code: protocol.GetAllTopicConfigs}).Body, "topicConfigTable", name))
	}},
	{"that asks for a topic it cannot have", func(s *session) {
		for _, name := range []string{"", "two words", strings.Repeat("t", 128), "TBW102", "rmq_sys_mine", "DefaultCluster", "broker-a"} {
			s.broker.ask(createTopic(name, 1))
		}
		s.broker.ask(createTopic(s.topic, 1).with("perm", ""))
	}},
	{"that deletes a topic", func(s *session) {
		s.storeTags("A")
		s.route(s.topic)
		for _, name := range []string{s.topic, "unknown"} {
			s.broker.ask(request{code: protocol.DeleteTopicInBroker}.with("topic", name))
			s.nameServer.ask(request{code: protocol.DeleteTopicInNameServer}.with("topic", name))
		}
		s.broker.ask(s.pull(0))
		s.nameServer.ask(lookUp(s.topic))
	}},
	{"that deletes a topic of the broker's own", func(s *session) {
		s.broker.ask(request{code: protocol.DeleteTopicInBroker}.with("topic", "rmq_sys_mine"))
	}},
	{"that lists groups", func(s *session) {
		s.broker.must(s.consumerHeartbeat("c", "*", 1))
		s.note("%v", dig(s.broker.must(request{code: protocol.GetAllGroups}).Body, "subscriptionGroupTable", s.group, "groupName"))
	}},
	{"that uses an unknown code", func(s *session) { s.broker.ask(request{code: unknownCode}) }},
}

// registration returns that of a broker that does not exist, with two topics.
func (s *session) registration(id int) request {
	topic := func(name string) string {
		return fmt.Sprintf(`%q:{"topicName":%[1]q,"readQueueNums":3,"writeQueueNums":2,"perm":6,"topicFilterType":"SINGLE_TAG"}`, name)
	}
	addr := fmt.Sprint("127.0.0.1:", id+1) // only ever listed, never dialled
	return request{protocol.RegisterBroker, fields{
		"brokerName": s.topic, "brokerAddr": addr, "haServerAddr": addr, "clusterName": s.topic, "brokerId": fmt.Sprint(id),
		"compressed": "false", "bodyCrc32": "0",
	}, `{"filterServerList":[],"topicConfigSerializeWrapper":{"dataVersion":{"counter":1,"timestamp":1},"topicConfigTable":{` +
		topic(s.topic+"-remote") + "," + topic(s.topic+"-spare") + "}}}"}
}

func (s *session) awaitNoRoute(topic string) {
	s.await("the end of a route", func() bool { return s.nameServer.call(lookUp(topic)).Code != protocol.Success })
	s.nameServer.ask(lookUp(topic))
}

var nameServerScripts = []script{
	{"to a look-up by an old or a new client", func(s *session) {
		s.route(s.topic)
		s.route(protocol.DefaultTopic)
		old := s.dialAs(s.nameServerAddr, 317)
		old.ask(lookUp(s.topic))
		old.ask(lookUp(s.topic).with("acceptStandardJsonOnly", true))
	}},
	{"to a look-up of no topic", func(s *session) {
		for _, topic := range []string{"unknown", "two words"} {
			s.nameServer.ask(lookUp(topic))
		}
	}},
	{"about the cluster and its topics", func(s *session) {
		s.route(s.topic)
		s.nameServer.ask(request{code: protocol.GetClusterInfo})
		topics, _ := dig(s.nameServer.must(request{code: protocol.GetAllTopics}).Body, "topicList").([]any)
		s.note("listed: %t", slices.Contains(topics, any(s.topic)))
	}},
	{"to a master and a slave that come and go", func(s *session) {
		master, slave := s.dial(s.nameServerAddr), s.dial(s.nameServerAddr)
		master.ask(s.registration(0))
		s.route(s.topic + "-remote")
		slave.ask(s.registration(1))
		s.route(s.topic + "-remote")
		slave.ask(s.registration(1).withCode(protocol.UnregisterBroker).withBody(""))
		master.close()
		s.awaitNoRoute(s.topic + "-remote")
	}},
	{"to a broker that says it is alive", func(s *session) {
		s.nameServer.must(s.registration(0))
		query := s.registration(0).withCode(protocol.QueryDataVersion).withBody(`{"counter":2,"timestamp":2}`)
		s.note("changed: %s", s.nameServer.must(query).Fields.Get("changed"))
		s.nameServer.ask(s.registration(0).withCode(protocol.UnregisterBroker).withBody(""))
		s.awaitNoRoute(s.topic + "-remote")
	}},
	{"to a registration that is wrong", func(s *session) {
		s.nameServer.ask(s.registration(0).with("bodyCrc32", 1))
		s.nameServer.ask(s.registration(0).withBody("junk"))
		s.nameServer.ask(lookUp(s.topic + "-remote"))
	}},
}
