package sending_test

import (
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
)

// compressedBit is in the system flag of a stored message whose body is compressed.
const compressedBit = 1

var _ = onOpen("compression", func(s *stage) {
	// mixed sends, in automatic batches and then alone, bodies that shrink, that do not and that
	// are too small to try. Those that shrink have a serial that 3 divides.
	mixed := func(ctx SpecContext, options ...producer.Option) []receipt {
		GinkgoHelper()
		messages := s.orders(63)
		for i, m := range messages {
			m.Body = [][]byte{prose(i, 4096<<(i%8)), noise(i, 8192), prose(i, 4095)}[i%3]
		}
		p := s.producer(options...)
		sent := sendBatched(ctx, p, messages[:60])
		for _, m := range messages[60:] {
			sent = append(sent, send(ctx, p, m))
		}
		return sent
	}

	It("is by default zlib from 4 KiB, which both consumers read, unless the body would not shrink", patience, func(ctx SpecContext) {
		s.expectRead(ctx, mixed(ctx)...)
		for _, m := range must(s.stored(ctx)) {
			serial := must(strconv.Atoi(m.Properties["serial"]))
			compressed := m.SysFlag&compressedBit != 0
			Expect(compressed).To(Equal(serial%3 == 0), "whether message %d is compressed", serial)
		}
	})

	DescribeTable("is undone by the Java consumer, and not by the Go one,", func(ctx SpecContext, codec producer.Codec, magic string) {
		sent := mixed(ctx, producer.WithCompression(codec, 4096))
		expectSame(s.read(ctx, s.java(), len(sent)), sent...)
		Expect(s.read(ctx, peer.Go, len(sent))).To(ContainElement(And(
			HaveField("ID", sent[0].result.ID), HaveField("Body", HavePrefix(magic)))))
	},
		Entry("for LZ4", patience, producer.LZ4, "\x04\x22\x4d\x18"),
		Entry("for zstd", patience, producer.Zstd, "\x28\xb5\x2f\xfd"),
	)
})
