package batch_test

import (
	"bytes"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/producer/internal/batch"
	"github.com/liftoff/liftoff/producer/internal/buffer"
)

// entrySize is that of a message whose id, and so whose body, is one letter.
const entrySize = protocol.EntryOverhead + 1

func add(b *batch.Batch, ids ...string) *batch.Batch {
	for _, id := range ids {
		entry := batch.Entry{Body: []byte(id)}
		b.Append(&batch.Record{ID: id, Size: int32(batch.SizeOf(&entry, b.Class.Shape)), Messages: 1, Traits: batch.Callback}, &entry)
	}
	return b
}

// expectHolds checks that b's bytes, records and tally all are those of ids.
func expectHolds(b *batch.Batch, ids ...string) {
	GinkgoHelper()
	var data []byte
	for i, id := range ids {
		data = protocol.AppendEntry(data, 0, []byte(id), nil)
		Expect(b.Records[i].ID).To(Equal(id))
	}
	Expect(b.Records).To(HaveLen(len(ids)))
	Expect(bytes.Equal(b.Data, data)).To(BeTrue(), "the bytes are those of the records")
	Expect(b.Tally).To(Equal(batch.Tally{Records: len(ids), Messages: len(ids), Bytes: len(data), Callbacks: len(ids)}))
}

func named(ids ...string) func(*batch.Record) bool {
	return func(r *batch.Record) bool { return slices.Contains(ids, r.ID) }
}

var _ = Describe("A batch", func() {
	var (
		pool *batch.Pool
		b    *batch.Batch
	)
	of := func(ids ...string) *batch.Batch { return add(pool.New(batch.Class{}, 1, 1), ids...) }
	BeforeEach(func() {
		pool = new(batch.Pool)
		b = of("a", "b", "c", "d")
	})

	It("grows to hold whatever is appended or absorbed", func() {
		large, huge := strings.Repeat("x", 1000), strings.Repeat("y", batch.MaxBytes)
		add(b, large).Absorb(of("e", huge))
		expectHolds(b, "a", "b", "c", "d", large, "e", huge)
	})

	It("is given the memory that it asks for, and at most a quarter more", func() {
		for size := 128; size <= batch.MaxBytes; size += 1 + size/16 {
			Expect(cap(pool.New(batch.Class{}, 1, size).Data)).To(And(BeNumerically(">=", size), BeNumerically("<=", size+size/4)))
		}
		Expect(pool.New(batch.Class{}, 1, batch.MaxBytes).Data).To(HaveCap(batch.MaxBytes))
	})

	It("takes only messages of its class that may share it, within its limits", func() {
		Expect(b.Takes(batch.Class{}, 10, 4*entrySize+10)).To(BeTrue())
		Expect(b.Takes(batch.Class{}, 11, 4*entrySize+10)).To(BeFalse())
		Expect(b.Takes(batch.Class{Oneway: true}, 1, batch.MaxBytes)).To(BeFalse())
		alone := batch.Class{Shape: batch.Alone}
		Expect(pool.New(alone, 1, 1).Takes(alone, 1, batch.MaxBytes)).To(BeFalse())
		Expect(of(slices.Repeat([]string{"a"}, batch.MaxRecords)...).Takes(batch.Class{}, 1, batch.MaxBytes)).To(BeFalse())
	})

	DescribeTable("says how many records fit",
		func(messages, bytes, fit int) { Expect(b.Fit(messages, bytes)).To(Equal(fit)) },
		Entry("when all do", 4, 4*entrySize, 4),
		Entry("by their count", 2, 4*entrySize, 2),
		Entry("by their size", 4, 4*entrySize-1, 3),
		Entry("and one when none does", 0, 0, 1),
	)

	It("is cut into two that can each grow, and outlive the other", func() {
		head := add(b.Cut(1), "x")
		expectHolds(head, "a", "x")
		middle := b.Cut(2)
		expectHolds(add(b, "y"), "d", "y")
		b.Recycle()
		head.Recycle()
		of("p", "q", "r", "s")
		of("p", "q", "r", "s")
		expectHolds(middle, "b", "c")
	})

	It("keeps the places of ended records until it is compacted", func() {
		Expect(b.Extract(named("x"))).To(BeNil())
		Expect(b.Extract(named("a", "c")).Records).To(HaveExactElements(HaveField("ID", "a"), HaveField("ID", "c")))
		Expect(b.Extract(named(""))).To(BeNil())
		Expect(b.HasGaps()).To(BeTrue())
		Expect(b.Records[3].ID).To(Equal("d"))
		b.Compact()
		expectHolds(b, "b", "d")
	})

	It("leaves the bytes that it has lent as they are", func() {
		data, before, loan := b.Data, bytes.Clone(b.Data), b.Lend()
		defer loan.Release()
		b.Extract(named("a"))
		b.Compact()
		b.Recycle()
		of("p", "q", "r", "s")
		of("p", "q", "r", "s")
		Expect(data).To(Equal(before))
	})

	It("counts the traits that an update gives", func() {
		b.Update(func(r *batch.Record) { r.Traits = batch.Unheard })
		Expect(b.CopyRecords().Tally).To(Equal(batch.Tally{Records: 4, Messages: 4, Bytes: 4 * entrySize, Unheard: 4}))
	})

	It("counts each trait that the engine asks about, and the steps of sequences", func() {
		step := new(batch.Sequence).Next()
		b.Update(func(r *batch.Record) { r.Traits, r.Step = batch.Keyless|batch.Inline, step })
		b.Extract(named("a"))
		Expect(b.Tally).To(Equal(batch.Tally{Records: 3, Messages: 3, Bytes: 3 * entrySize, Keyless: 3, Inline: 3, Steps: 3}))
	})

	It("takes an explicit batch's bytes as they are", func() {
		explicit := add(pool.New(batch.Class{Shape: batch.Explicit}, 1, 1), "entries")
		Expect(explicit.Data).To(BeEquivalentTo("entries"))
		Expect(explicit.Bytes).To(Equal(len("entries")))
	})

	It("has records that take a callback's place only if they have one", func() {
		Expect(b.Records[0].Room()).To(Equal(buffer.Amount{Messages: 1, Bytes: entrySize, Callbacks: 1}))
		Expect((&batch.Record{Messages: 3, Size: 9}).Room()).To(Equal(buffer.Amount{Messages: 3, Bytes: 9}))
	})

	It("knows when its records are of several flush groups", func() {
		Expect(b.MixedGroups).To(BeFalse())
		b.Append(&batch.Record{Size: protocol.EntryOverhead, Group: buffer.NewFlushGroup()}, &batch.Entry{})
		Expect(b.MixedGroups).To(BeTrue())
		Expect(b.Cut(4).MixedGroups).To(BeFalse())
	})
})

var _ = DescribeTable("A receipt's id for a message",
	func(ids string, index int, id string) {
		Expect((&batch.Receipt{OffsetIDs: ids}).OffsetID(index)).To(Equal(id))
	},
	Entry("is the only one", "AA", 0, "AA"),
	Entry("is the last of several", "AA,BB,CC", 2, "CC"),
	Entry("is empty if the broker gave too few", "AA", 1, ""),
	Entry("is empty if it gave none", "", 3, ""),
)

var _ = It("A sequence has its gap at the earliest failure, in whatever order those come", func() {
	var (
		s    batch.Sequence
		none *batch.Step
	)
	steps := []*batch.Step{s.Next(), s.Next(), s.Next(), s.Next(), none}
	for _, i := range []int{4, 2, 1, 3} {
		steps[i].Fail()
	}
	for i, afterGap := range []bool{false, false, true, true, false} {
		Expect(steps[i].AfterGap()).To(Equal(afterGap), "step %d", i)
	}
})
