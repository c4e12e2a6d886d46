package protocol_test

import (
	"net/netip"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/wiretest"
)

var _ = Describe("Properties", func() {
	It("are written in order, without the empty ones", func() {
		Expect(protocol.EncodeProperties(map[string]string{"b": "2", "城市": "Zürich", "a": "1", "empty": "", "": "x"})).To(
			Equal("a\x011\x02b\x012\x02城市\x01Zürich\x02"))
	})

	DescribeTable("are read",
		func(encoded string, want map[string]string) {
			Expect(protocol.ParseProperties(encoded)).To(Equal(want))
		},
		Entry("from nothing", "", map[string]string{}),
		Entry("with a final separator", "a\x011\x02", map[string]string{"a": "1"}),
		Entry("without a final separator", "a\x011\x02b\x012", map[string]string{"a": "1", "b": "2"}),
		Entry("with the last duplicate winning", "a\x011\x02a\x012", map[string]string{"a": "2"}),
		Entry("without incomplete pairs", "\x01v\x02n\x01\x02\x02bare\x02a\x011", map[string]string{"a": "1"}),
	)

	It("have the names that Java's producer gave them", func() {
		of := func(name string) map[string]string {
			return protocol.ParseProperties(must(protocol.ParseSendRequest(request(name, protocol.SendMessageV2).Frame)).Properties)
		}
		Expect(of("transaction-commit")).To(And(
			HaveKeyWithValue(protocol.PropKeys, "order-1"), HaveKeyWithValue(protocol.PropTags, "TagA"),
			HaveKeyWithValue(protocol.PropTransaction, "true"), HaveKeyWithValue(protocol.PropProducerGroup, "wire-tx"),
			HaveKey(protocol.PropWait), HaveKey(protocol.PropID)))
		Expect(of("send-delay-json")).To(HaveKey(protocol.PropDelay))
		Expect(of("send-namespace")).To(HaveKeyWithValue(protocol.PropInstanceID, "ns1"))
	})

	DescribeTable("are reserved as in Java",
		func(name string, reserved bool) { Expect(protocol.IsReservedProperty(name)).To(Equal(reserved)) },
		EntryDescription("%s: %t"),
		Entry(nil, "UNIQ_KEY", true),
		Entry(nil, "TIMER_DELIVER_MS", true),
		Entry(nil, "__CRC32#", true),
		Entry(nil, "tags", false),
		Entry(nil, "CHECK_IMMUNITY_TIME_IN_SECONDS", false),
	)
})

var _ = Describe("A batch", func() {
	It("is read and written as Java did", func() {
		for _, r := range requestsWith(protocol.SendBatchMessage) {
			var read []wiretest.Message
			var written []byte
			for data := r.Body; len(data) > 0; {
				e, rest, err := protocol.NextEntry(data)
				Expect(err).NotTo(HaveOccurred())
				read = append(read, wiretest.Message{
					Flag: e.Flag, Body: string(e.Body), Properties: protocol.ParseProperties(string(e.Properties)),
				})
				written, data = protocol.AppendEntry(written, e.Flag, e.Body, e.Properties), rest
			}
			Expect(read).To(Equal(r.messages))
			Expect(written).To(Equal(r.Body))
		}
	})

	It("is malformed when cut anywhere", func() {
		data := protocol.AppendEntry(nil, 1, []byte("body"), []byte("a\x011"))
		for size := range data {
			Expect(protocol.NextEntry(data[:size])).Error().To(MatchError(protocol.ErrMalformed))
		}
	})

	It("is malformed when an entry's properties overflow their length", func() {
		data := protocol.AppendEntry(nil, 0, nil, make([]byte, protocol.MaxPropertiesSize+1))
		Expect(protocol.NextEntry(data)).Error().To(MatchError(protocol.ErrMalformed))
	})
})

// recordsIn decodes every record of a body.
func recordsIn(data []byte) (records []protocol.Record) {
	GinkgoHelper()
	for len(data) > 0 {
		record, rest, err := protocol.NextRecord(data)
		Expect(err).NotTo(HaveOccurred())
		records, data = append(records, record), rest
	}
	return records
}

var _ = Describe("A stored record", func() {
	v4, v6 := netip.MustParseAddrPort("192.0.2.1:10911"), netip.MustParseAddrPort("[2001:db8::1]:50000")

	It("is read and written as the broker did", func() {
		for _, r := range []recording{
			response("pull"), response("pull-compressed"), request("transaction-check-back", protocol.CheckTransactionState),
		} {
			records := recordsIn(r.Body)
			Expect(records).To(HaveLen(len(r.messages)))
			var written []byte
			for i, record := range records {
				want := r.messages[i]
				if want.SysFlag&protocol.FlagCompressed != 0 {
					want.Body = string(record.Body) // only described in the recording
				}
				Expect(wiretest.Message{
					Topic: record.Topic, QueueID: record.QueueID, QueueOffset: record.QueueOffset,
					CommitLogOffset: record.CommitLogOffset, Flag: record.Flag, SysFlag: record.SysFlag,
					Body: string(record.Body), Properties: protocol.ParseProperties(record.Properties),
				}).To(Equal(want))
				written = record.Append(written)
			}
			Expect(written).To(Equal(r.Body), r.name)
		}
	})

	It("has the birth time and the offset id of its send", func() {
		record := recordsIn(response("pull").Body)[0]
		Expect(protocol.ParseSendRequest(request("send-json", protocol.SendMessageV2).Frame)).To(HaveField("BornAt", record.BornAt))
		Expect(protocol.ParseSendResponse(response("send-json").Fields)).To(
			HaveField("OffsetIDs", string(protocol.AppendOffsetID(nil, record.StoreHost, record.CommitLogOffset))))
	})

	DescribeTable("survives a round trip, and is malformed when cut anywhere,",
		func(record protocol.Record, size int) {
			record.Body, record.ReconsumeTimes, record.PreparedOffset, record.StoredAt = []byte("b"), 2, 3, 4
			data := record.Append(nil)
			Expect(data).To(And(HaveLen(size), HaveLen(record.Size())))
			Expect(recordsIn(data)).To(ConsistOf(record))
			for size := range data {
				Expect(protocol.NextRecord(data[:size])).Error().To(MatchError(protocol.ErrMalformed))
			}
		},
		Entry("when born on IPv6", protocol.Record{Topic: "t", BornHost: v6, StoreHost: v4}, 91+2+12),
		Entry("when stored on IPv6", protocol.Record{Topic: "t", BornHost: v4, StoreHost: v6}, 91+2+12),
		Entry("with a long topic", protocol.Record{Topic: strings.Repeat("t", 200), BornHost: v4, StoreHost: v4}, 91+201+1),
	)

	It("takes the width of its hosts from the hosts, not from a producer's flags", func() {
		mapped := netip.MustParseAddrPort("[::ffff:192.0.2.1]:10911")
		record := protocol.Record{Topic: "t", BornHost: mapped, SysFlag: protocol.FlagBornHostV6 | protocol.FlagStoreHostV6}
		data := record.Append(nil)
		Expect(data).To(HaveLen(92))
		Expect(recordsIn(data)).To(ConsistOf(And(HaveField("BornHost", v4), HaveField("Topic", "t"))))
	})

	It("is malformed with an unknown magic", func() {
		Expect(protocol.NextRecord(make([]byte, 91))).Error().To(MatchError(protocol.ErrMalformed))
	})
})
