//go:build !race

package protocol_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

var _ = Describe("What a producer does for each message", func() {
	var (
		buffer = make([]byte, 0, 256)
		entry  = protocol.AppendEntry(nil, 0, []byte("body"), nil)
		fields remoting.Fields
		ids    *protocol.IDSource
	)
	BeforeEach(func() { ids = protocol.NewIDSource() })

	DescribeTable("allocates sparingly",
		func(most int, work func()) { Expect(testing.AllocsPerRun(200, work)).To(BeNumerically("<=", most)) },
		Entry("to check a topic", 0, func() { _ = protocol.CheckTopic("orders") }),
		Entry("to append a property", 0, func() { protocol.AppendProperty(buffer, "name", "value") }),
		Entry("to append an entry", 0, func() { protocol.AppendEntry(buffer, 0, entry, nil) }),
		Entry("to read an entry", 0, func() { _, _, _ = protocol.NextEntry(entry) }),
		Entry("to make 64 ids", 1, func() {
			for range 64 {
				ids.Next()
			}
		}),
		Entry("to encode a header and the digits of its time", 2, func() {
			fields = protocol.SendRequest{Group: "g", Topic: "t", Broker: "b", BornAt: 1 << 40, Properties: "p"}.Fields()
			_ = fields
		}),
	)
})
