package feed_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/feed"
)

func TestFeed(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Feed")
}

var _ = DescribeTable("Line numbers are listed",
	func(lines feed.Lines, text string) { Expect(lines.String()).To(Equal(text)) },
	Entry("alone", feed.Lines{3}, "line 3"),
	Entry("as a span", feed.Lines{3, 4, 5}, "lines 3-5"),
	Entry("with their gaps", feed.Lines{1, 3, 4, 9}, "lines 1, 3-4, 9"),
)
