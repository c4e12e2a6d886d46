package protocol_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

var _ = Describe("A route", func() {
	const readWrite = protocol.PermRead | protocol.PermWrite
	twoBrokers := protocol.RouteData{
		Brokers: []protocol.BrokerData{
			{Name: "broker-b", Cluster: "DefaultCluster", Addrs: map[int64]string{protocol.MasterID: "127.0.0.1:21921"}},
			{Name: "broker-a", Cluster: "DefaultCluster", Addrs: map[int64]string{protocol.MasterID: "127.0.0.1:21911"}},
		},
		Queues: []protocol.QueueData{
			{Broker: "broker-b", Perm: readWrite, ReadQueues: 8, WriteQueues: 8},
			{Broker: "broker-a", Perm: readWrite, ReadQueues: 4, WriteQueues: 4},
		},
	}

	DescribeTable("is read and written as the nameserver did",
		func(name string) {
			asked, body := request(name, protocol.GetRoute), response(name).Body
			Expect(protocol.ParseRoute(body)).To(Equal(twoBrokers))

			dialect := must(protocol.ParseRouteRequest(asked.Fields)).Dialect(asked.Version)
			const filterServers = `"filterServerTable":{}` // comes last here, and in the middle there
			brokers, queues, _ := strings.Cut(string(body), ","+filterServers)
			Expect(string(twoBrokers.Encode(dialect))).To(Equal(brokers + strings.TrimSuffix(queues, "}") + "," + filterServers + "}"))
		},
		Entry("in standard JSON", "route-two-brokers-json"),
		Entry("with bare keys", "route-old-version"),
	)

	It("comes in standard JSON to an old client that asks for it", func() {
		asked := must(protocol.ParseRouteRequest(protocol.RouteRequest{Topic: "t", StandardJSON: true}.Fields()))
		Expect(asked.Dialect(317)).To(Equal(protocol.StandardJSON))
	})

	It("tells a template from a read-only topic", func() {
		Expect(must(protocol.ParseRoute(response("route-default-topic-json").Body)).Queues).To(
			ConsistOf(HaveField("Perm", readWrite|protocol.PermInherit)))
		Expect(must(protocol.ParseRoute(response("route-read-only-json").Body)).Queues).To(
			ConsistOf(HaveField("Perm", protocol.PermRead)))
	})

	It("is read with white space, slaves, an order and a static topic's mappings", func() {
		Expect(protocol.ParseRoute([]byte(`{"orderTopicConf":"a:4",
			"brokerDatas":[{"brokerName":"a\"{1:","brokerAddrs":{ 0 : "2001:db8::1:10911", 12:"b:1"}}],
			"topicQueueMappingByBroker":{"a":{"bname":"a","epoch":7,"totalQueues":2,"currIdMap":{1:0,-1:3}}}}`))).To(
			Equal(protocol.RouteData{
				OrderConf: "a:4",
				Brokers:   []protocol.BrokerData{{Name: `a"{1:`, Addrs: map[int64]string{0: "2001:db8::1:10911", 12: "b:1"}}},
				Mappings: map[string]protocol.QueueMapping{
					"a": {Broker: "a", Epoch: 7, TotalQueues: 2, Queues: map[int]int{1: 0, -1: 3}},
				},
			}))
	})

	It("has lists, never null, when it is empty", func() {
		Expect(protocol.RouteData{}.Encode(protocol.StandardJSON)).To(
			MatchJSON(`{"brokerDatas":[],"queueDatas":[],"filterServerTable":{}}`))
	})

	It("is malformed when cut anywhere", func() {
		body := response("route-old-version").Body
		for size := range body {
			Expect(protocol.ParseRoute(body[:size])).Error().To(MatchError(protocol.ErrMalformed))
		}
	})
})
