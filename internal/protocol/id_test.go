package protocol_test

import (
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

var _ = Describe("A message id", func() {
	It("has 32 upper-case hex digits, and ends in a counter", func() {
		source := protocol.NewIDSource()
		for i := range 200 {
			id := source.Next()
			Expect(id).To(MatchRegexp("^[0-9A-F]{32}$"))
			Expect(strconv.ParseUint(id[28:], 16, 16)).To(BeEquivalentTo(i))
		}
	})
})

// The clock stands still in a bubble, which is the highest rate there can be.
func TestIDsAreUniqueAcrossGoroutinesAndSourcesAtAnyRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 40_000 // two of these wrap a counter
		a, b := protocol.NewIDSource(), protocol.NewIDSource()
		ids := make([]string, 3*each)
		var senders sync.WaitGroup
		for i, source := range []*protocol.IDSource{a, a, b} {
			senders.Go(func() {
				for j := range each {
					ids[i*each+j] = source.Next()
				}
			})
		}
		senders.Wait()
		slices.Sort(ids)
		if distinct := len(slices.Compact(ids)); distinct != len(ids) {
			t.Errorf("%d of %d ids are distinct", distinct, len(ids))
		}
	})
}

func TestIDTellsTheTimeWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, source := NewWithT(t), protocol.NewIDSource()
		const day = 24 * time.Hour
		for _, pause := range []time.Duration{0, 700 * time.Millisecond, 700 * time.Millisecond, time.Hour, 29 * day, 5 * day} {
			time.Sleep(pause)
			millis, err := strconv.ParseInt(source.Next()[20:28], 16, 64)
			g.Expect(err).NotTo(HaveOccurred())

			now := time.Now()
			month := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.Local)
			g.Expect(month.Add(time.Duration(millis) * time.Millisecond)).To(BeTemporally("~", now, time.Second))
		}
	})
}

var _ = Describe("An offset id", func() {
	DescribeTable("is the broker's address and an offset",
		func(broker, id string) {
			want := netip.MustParseAddrPort(broker)
			Expect(string(protocol.AppendOffsetID([]byte("A,"), want, 37015450))).To(Equal("A," + id))
			host, offset, err := protocol.ParseOffsetID(id)
			Expect(err).NotTo(HaveOccurred())
			Expect(host).To(Equal(want))
			Expect(offset).To(BeEquivalentTo(37015450))
		},
		Entry("as recorded on IPv4", "127.0.0.1:21911", "7F00000100005597000000000234CF9A"),
		Entry("on IPv6", "[2001:db8::1]:21911", "20010DB800000000000000000000000100005597000000000234CF9A"),
	)

	DescribeTable("is malformed",
		func(id string) { Expect(protocol.ParseOffsetID(id)).Error().To(MatchError(protocol.ErrMalformed)) },
		Entry("when too short", "7F00"),
		Entry("when not hex", "7F00000100005597000000000234CF9Z"),
	)
})
