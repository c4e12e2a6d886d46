package protocol_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

var _ = Describe("A name", func() {
	It("may use every legal character, up to the limit", func() {
		Expect(protocol.CheckTopic("azAZ09%-_|" + strings.Repeat("t", 117))).To(Succeed())
		Expect(protocol.CheckGroup(strings.Repeat("g", 255))).To(Succeed())
	})

	DescribeTable("is refused, with the reason,",
		func(check func(string) error, name, reason string) {
			Expect(check(name)).To(MatchError(ContainSubstring(reason)))
		},
		Entry("when empty", protocol.CheckTopic, "", "topic is empty"),
		Entry("when too long for a topic", protocol.CheckTopic, strings.Repeat("t", 128), "limit is 127"),
		Entry("when too long for a group", protocol.CheckGroup, strings.Repeat("g", 256), "limit is 255"),
		Entry("with a dot", protocol.CheckTopic, "a.b", "character '.'"),
		Entry("with a letter beyond ASCII", protocol.CheckGroup, "café", "character 'é'"),
	)
})

var _ = DescribeTable("A topic is forbidden, or the system's,",
	func(name string, forbidden, system bool) {
		Expect(protocol.IsForbiddenTopic(name)).To(Equal(forbidden))
		Expect(protocol.IsSystemTopic(name)).To(Equal(system))
	},
	EntryDescription("%s: %t, %t"),
	Entry(nil, "SCHEDULE_TOPIC_XXXX", true, true),
	Entry(nil, "RMQ_SYS_TRACE_TOPIC", false, true),
	Entry(nil, "rmq_sys_anything", false, true),
	Entry(nil, "orders", false, false),
)

var _ = Describe("A namespace", func() {
	DescribeTable("is added once, and can be taken off,",
		func(ns, name, want string) {
			Expect(protocol.WithNamespace(ns, name)).To(Equal(want))
			Expect(protocol.WithNamespace(ns, want)).To(Equal(want))
			Expect(protocol.WithoutNamespace(ns, want)).To(Equal(name))
		},
		Entry("on a plain name", "ns", "orders", "ns%orders"),
		Entry("on a name that only starts alike", "ns", "nsorders", "ns%nsorders"),
		Entry("after the retry prefix", "ns", "%RETRY%g", "%RETRY%ns%g"),
		Entry("after the dead-letter prefix", "ns", "%DLQ%g", "%DLQ%ns%g"),
		Entry("but not on a system topic", "ns", "TBW102", "TBW102"),
		Entry("but not on a system group", "ns", "CID_RMQ_SYS_TRANS", "CID_RMQ_SYS_TRANS"),
		Entry("but not on an empty name", "ns", "", ""),
		Entry("but not if there is none", "", "%orders", "%orders"),
	)
})
