package features_test

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/pierrec/lz4/v4"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
)

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return string(data)
}

var _ = Describe("Compression", func() {
	DescribeTable("by default",
		func(ctx SpecContext, body string, compressed bool) {
			cluster := startCluster()
			send(ctx, newProducer(cluster), order(body))
			Expect(cluster.Messages("orders")).To(ConsistOf(And(HaveField("Compressed", compressed), HaveField("Body", []byte(body)))))
		},
		Entry("leaves a body under 4 KiB plain", inTime, strings.Repeat("a", 4095), false),
		Entry("starts at 4 KiB", inTime, strings.Repeat("a", 4096), true),
		Entry("leaves a body that does not shrink plain", inTime, noise(64<<10), false),
	)

	It("is zlib by default, and can be turned off", func(ctx SpecContext) {
		cluster, wire := startCluster(), &relay{}
		body := strings.Repeat("a", 1<<20)
		send(ctx, newProducer(cluster, wire.option()), order(body))
		send(ctx, newProducer(cluster, wire.option(), producer.WithCompression(producer.NoCompression, 0)), order(body))

		sends := wire.requests(codeSend)
		Expect(zlib.NewReader(bytes.NewReader(sends[0].Body))).Error().NotTo(HaveOccurred())
		Expect(sends[1].Fields).To(HaveKeyWithValue("f", "0"))
		Expect(sends[1].Body).To(HaveLen(len(body)))
	}, inTime)

	DescribeTableSubtree("with a codec",
		func(codec producer.Codec, sysFlag int, open func(io.Reader) (io.Reader, error)) {
			It("writes the format and the flag that Java reads", func(ctx SpecContext) {
				wire, body := &relay{}, strings.Repeat("order ", 50)
				m := order(body)
				send(ctx, newProducer(startCluster(), wire.option(), producer.WithCompression(codec, 100)), m)

				sent := wire.requests(codeSend)[0]
				Expect(sent.Fields).To(HaveKeyWithValue("f", fmt.Sprint(sysFlag)))
				plain, err := open(bytes.NewReader(sent.Body))
				Expect(err).NotTo(HaveOccurred())
				Expect(io.ReadAll(plain)).To(BeEquivalentTo(body))
				Expect(m).To(Equal(order(body)))
			}, inTime)

			It("works inside automatic batches, beside plain bodies", func(ctx SpecContext) {
				cluster := startCluster()
				var sent []string
				for i := range 100 {
					sent = append(sent, strings.Repeat(fmt.Sprint("order ", i), 100), fmt.Sprint("short ", i), fmt.Sprint(i)+noise(200))
				}
				p := newProducer(cluster, producer.WithCompression(codec, 100))
				Expect(sendTogether(ctx, cluster, p, orders(sent...))).To(HaveEach(Succeed()))

				stored := cluster.Messages("orders")
				Expect(bodies(stored)).To(ConsistOf(sent))
				for _, m := range stored {
					Expect(m.Compressed).To(Equal(bytes.HasPrefix(m.Body, []byte("order"))))
				}
				Expect(cluster.Broker("broker-a").RequestCount(broker.Sends)).To(BeNumerically("<", 50))
			}, inTime)
		},
		Entry("zlib", producer.Zlib, 0x301, func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }),
		Entry("LZ4", producer.LZ4, 0x101, func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }),
		Entry("zstd", producer.Zstd, 0x201, func(r io.Reader) (io.Reader, error) {
			return zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		}),
	)
})
