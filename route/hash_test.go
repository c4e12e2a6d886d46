package route_test

import (
	"os"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/route"
)

var _ = Describe("A sharding key", func() {
	It("lands where Java's SelectMessageQueueByHash was recorded to put it", func() {
		recording, err := os.ReadFile("testdata/java-hash-selector.tsv")
		Expect(err).NotTo(HaveOccurred())
		rows := strings.FieldsFunc(string(recording), func(r rune) bool { return r == '\n' || r == '\r' })
		Expect(rows[0]).To(Equal("key\thashCode\tn1\tn4\tn7\tn8\tn16"))
		Expect(rows[1:]).To(HaveLen(34))

		for _, row := range rows[1:] {
			fields := strings.Split(row, "\t")
			for i, queues := range []int{1, 4, 7, 8, 16} {
				Expect(strconv.Itoa(route.JavaHash.Index(fields[0], queues))).To(Equal(fields[2+i]), "%q among %d queues", fields[0], queues)
			}
		}
	})

	DescribeTable("lands by its 32-bit FNV-1a hash under the official Go client's rule", func(key string, hash uint32) {
		Expect(route.FNVHash.Index(key, 1009)).To(BeEquivalentTo(hash % 1009))
	},
		Entry("for one letter", "a", uint32(0xe40c292c)),
		Entry("for a word", "foobar", uint32(0xbf9cf968)),
	)
})
