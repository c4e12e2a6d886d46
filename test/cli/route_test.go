package cli_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
)

type server struct {
	Cluster     string  `json:"cluster"`
	Broker      string  `json:"broker"`
	BrokerID    int     `json:"broker_id"`
	Address     string  `json:"address"`
	ReadQueues  int     `json:"read_queues"`
	WriteQueues int     `json:"write_queues"`
	Readable    bool    `json:"readable"`
	Writable    bool    `json:"writable"`
	Answers     bool    `json:"answers"`
	Latency     float64 `json:"latency_ms"`
	Error       string  `json:"error"`
}

var _ = Describe("route", func() {
	var (
		sh   *shell
		a, b *broker.Server
	)
	BeforeEach(func() {
		sh = newShell(embedded.WithBrokers(2), embedded.WithTopic("orders", 4))
		a, b = sh.Broker("broker-a"), sh.Broker("broker-b")
	})

	It("lists each broker's queues, permissions and latency", patience, func(ctx SpecContext) {
		Expect(b.CreateTopic("orders", 2)).To(Succeed())
		b.SetReadOnly(true)
		Expect(sh.run(ctx, "route", "orders")).To(And(exit(0), HaveField("Out", MatchRegexp(
			`^CLUSTER +BROKER +ROLE +ADDRESS +READ QUEUES +WRITE QUEUES +PERMISSIONS +LATENCY\n`+
				`DefaultCluster +broker-a +master +%s +4 +4 +read, write +[\d.]+ ms\n`+
				`DefaultCluster +broker-b +master +%s +2 +2 +read +[\d.]+ ms\n$`, a.Addr(), b.Addr()))))
	})

	It("prints a line of JSON for each, with the latency that it measured", patience, func(ctx SpecContext) {
		b.Inject(broker.Latency(30 * time.Millisecond).On(broker.AllRequests))
		servers := decodeLines[server](sh.run(ctx, "route", "orders", "--json").Out)
		Expect(servers).To(HaveExactElements(HaveField("Broker", "broker-a"), HaveField("Latency", BeNumerically(">=", 30))))
		Expect(servers[1]).To(Equal(server{
			Cluster: "DefaultCluster", Broker: "broker-b", Address: b.Addr(), ReadQueues: 4, WriteQueues: 4,
			Readable: true, Writable: true, Answers: true, Latency: servers[1].Latency,
		}))
	})

	It("still lists a dead broker, and fails", patience, func(ctx SpecContext) {
		a.Kill()
		Expect(sh.run(ctx, "route", "orders")).To(And(exit(1, "broker-a at "+a.Addr()), HaveField("Out", MatchRegexp(`broker-a.*no answer\n.*broker-b.* ms\n`))))
	})

	It("tells a frozen broker from one that refuses", patience, func(ctx SpecContext) {
		a.Freeze()
		b.Inject(broker.Answer(broker.SystemBusy).On(broker.AllRequests))
		routed := sh.run(ctx, "route", "orders", "--json", "--timeout=1s")
		Expect(routed).To(exit(1))
		Expect(decodeLines[server](routed.Out)).To(HaveExactElements(
			And(HaveField("Answers", false), HaveField("Error", "no answer within 1s")),
			And(HaveField("Answers", true), HaveField("Error", ContainSubstring("SYSTEM_BUSY"))),
		))
	})

	It("does not create the topic", patience, func(ctx SpecContext) {
		Expect(sh.run(ctx, "route", "refunds")).To(exit(1, "topic not found"))
		Expect(sh.Topics()).To(ConsistOf("orders"))
	})
})
