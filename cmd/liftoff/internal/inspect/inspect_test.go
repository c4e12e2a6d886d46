package inspect

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

// These specs cover what the bundled cluster never gives: slaves and unreadable topics.
func TestInspect(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Inspect")
}

var _ = Describe("A route with slaves", func() {
	const readWrite = protocol.PermRead | protocol.PermWrite
	route := protocol.RouteData{
		Brokers: []protocol.BrokerData{
			{Name: "c", Addrs: map[int64]string{0: "c0:1"}},
			{Name: "b", Addrs: map[int64]string{2: "b2:1", 1: "b1:1"}},
			{Name: "a", Addrs: map[int64]string{1: "a1:1", 0: "fd00::7:10911"}},
		},
		Queues: []protocol.QueueData{
			{Broker: "a", Perm: readWrite, ReadQueues: 2, WriteQueues: 1},
			{Broker: "b", Perm: readWrite, ReadQueues: 1, WriteQueues: 1},
			{Broker: "c", Perm: protocol.PermWrite, ReadQueues: 1, WriteQueues: 1},
		},
	}

	It("lists each master before its slaves, which cannot be written to", func() {
		server := func(addr string, writable bool) OmegaMatcher {
			return And(HaveField("Addr", addr), HaveField("Writable", writable))
		}
		Expect(serversOf(route)).To(HaveExactElements(
			server("[fd00::7]:10911", true), server("a1:1", false), server("b1:1", false), server("b2:1", false), server("c0:1", true)))
	})

	It("has each readable queue read once, from a slave only if there is no master", func() {
		tail := new(Tail)
		var addrs []string
		for _, c := range tail.adopt(serversOf(route)) {
			addrs = append(addrs, c.source.endpoint().Addr)
		}
		Expect(addrs).To(HaveExactElements("[fd00::7]:10911", "[fd00::7]:10911", "b1:1"))
		Expect(tail.adopt(serversOf(route))).To(BeEmpty())
	})
})

var _ = It("A record from a producer that gives no id has the broker's", func() {
	Expect(newMessage("a", protocol.Record{CommitLogOffset: 255}).ID).To(HaveSuffix("00000000000000FF"))
})
