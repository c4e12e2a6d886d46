package protocol_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gleak"

	"github.com/liftoff/liftoff/internal/protocol"
)

var _ = DescribeTableSubtree("A body compressed",
	func(codec protocol.Codec, recorded string) {
		plain := []byte(strings.Repeat("0123456789abcdef", 512))

		It("is read as Java wrote it, under the same flag", func() {
			r := request(recorded, protocol.SendMessageV2)
			Expect(protocol.ParseSendRequest(r.Frame)).To(HaveField("SysFlag", codec.SysFlag()))
			Expect(protocol.Decompress(codec.SysFlag(), r.Body, len(plain))).To(Equal(plain))
		})

		It("is smaller, and follows what the slice held", func() {
			out, kept := bytes.CutPrefix(protocol.NewCompressor(codec).Append([]byte("kept"), plain), []byte("kept"))
			Expect(kept).To(BeTrue())
			Expect(len(out)).To(BeNumerically("<", len(plain)/10))
			Expect(protocol.Decompress(codec.SysFlag(), out, len(plain))).To(Equal(plain))
		})

		It("comes back whole at any size, from a shared compressor that leaves no goroutine", func() {
			before, compressor := gleak.Goroutines(), protocol.NewCompressor(codec)
			var senders sync.WaitGroup
			for seed := range byte(3) {
				senders.Go(func() {
					defer GinkgoRecover()
					for _, size := range []int{300_000, 0, 1, 4096, 65536} {
						body := make([]byte, size)
						must(rand.NewChaCha8([32]byte{seed}).Read(body[:size/2]))
						back := must(protocol.Decompress(codec.SysFlag(), compressor.Append(nil, body), size))
						Expect(bytes.Equal(back, body)).To(BeTrue(), "%d bytes", size)
					}
				})
			}
			senders.Wait()
			Eventually(gleak.Goroutines, "10s").ShouldNot(gleak.HaveLeaked(before))
		})

		It("is refused one byte past the limit", func() {
			body := request(recorded, protocol.SendMessageV2).Body
			Expect(protocol.Decompress(codec.SysFlag(), body, len(plain)-1)).Error().To(MatchError(protocol.ErrBodyTooLarge))
		})

		It("is malformed when cut anywhere", func() {
			body := request(recorded, protocol.SendMessageV2).Body
			for size := range body {
				Expect(protocol.Decompress(codec.SysFlag(), body[:size], len(plain))).Error().To(
					MatchError(protocol.ErrMalformed), "%d of %d bytes", size, len(body))
			}
		})
	},
	Entry("with zlib", protocol.Zlib, "send-zlib"),
	Entry("with LZ4", protocol.LZ4, "send-lz4"),
	Entry("with zstd", protocol.Zstd, "send-zstd"),
)

var _ = Describe("A body", func() {
	It("is left alone unless it is marked as compressed", func() {
		Expect(protocol.Decompress(protocol.FlagCommit, []byte("plain"), 1)).To(BeEquivalentTo("plain"))
	})

	It("is zlib when no codec is named, as the official Go client sends it", func() {
		Expect(protocol.Decompress(protocol.FlagCompressed, request("send-zlib", protocol.SendMessageV2).Body, 8192)).To(HaveLen(8192))
	})

	It("is malformed under an unknown codec", func() {
		Expect(protocol.Decompress(0x401, []byte("?"), 1)).Error().To(MatchError(protocol.ErrMalformed))
	})

	It("has independent LZ4 blocks, the only kind that Java reads", func() {
		const independent = 0x20
		frame := protocol.NewCompressor(protocol.LZ4).Append(nil, make([]byte, 200_000))
		Expect(frame[4] & independent).NotTo(BeZero())
	})
})
