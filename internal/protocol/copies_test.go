package protocol_test

import (
	"encoding/base64"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

// Users have stored handles like these, so they must never be changed.
const (
	storedHandleV1 = "djEgb3JkZXJzIGJyb2tlci1hIDE3OTgyODU1OTcwMDEgMjJERTlFNUIxOUJCNEM1MDEwMUU4MzQ1QzRFOTAwMDA="
	storedHandleV2 = "djIgb3JkZXJzIDE3OTgyODU1OTcyOTIgMjJERTlFNUIxOUJCNEM1MDEwMUU4MzQ1QzRFOTAwMDAgYnJva2VyLWEgYnJva2VyLWI="
)

var _ = Describe("The copies of a timer message", func() {
	DescribeTable("are read from, and written as, a stored handle", func(stored string, dueAt int, brokers ...string) {
		copies := protocol.Copies{Topic: "orders", Brokers: brokers, DueAt: int64(dueAt), MessageID: "22DE9E5B19BB4C50101E8345C4E90000"}
		Expect(protocol.ParseCopies(stored)).To(Equal(copies))
		Expect(protocol.ParseCopies(strings.TrimRight(stored, "="))).To(Equal(copies))
		Expect(copies.String()).To(Equal(stored))
	},
		Entry("of version 1", storedHandleV1, 1798285597001, "broker-a"),
		Entry("of version 2", storedHandleV2, 1798285597292, "broker-a", "broker-b"),
	)

	It("are not read from a handle that is damaged, or of a later version", func() {
		for _, text := range []string{"v2 orders 1 ID a", "v2 orders soon ID a b", "v2 orders 1 ID a ", "v3 orders 1 ID a b"} {
			Expect(protocol.ParseCopies(base64.URLEncoding.EncodeToString([]byte(text)))).Error().To(MatchError(protocol.ErrMalformed), text)
		}
	})

	DescribeTable("are recalled by", func(dueAt int, times ...int64) {
		var asked []int64
		for _, h := range (protocol.Copies{DueAt: int64(dueAt)}).Handles("a") {
			asked = append(asked, h.DueAt)
		}
		Expect(asked).To(Equal(times))
	},
		Entry("the time that a broker gave", 7201, int64(7201)),
		Entry("a default broker's time, and then the one that was sent", 7292, int64(7001), int64(7292)),
		Entry("the second before, for a whole second", 7000, int64(6001), int64(7000)),
	)
})

func FuzzCopies(f *testing.F) {
	f.Add(storedHandleV1)
	f.Add(storedHandleV2)
	f.Fuzz(func(t *testing.T, handle string) {
		if copies, err := protocol.ParseCopies(handle); err == nil {
			NewWithT(t).Expect(protocol.ParseCopies(copies.String())).To(Equal(copies))
		}
	})
}
