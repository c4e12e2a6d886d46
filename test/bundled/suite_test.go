// Package bundled_test specifies the embedded cluster as a test uses it: through
// its public API, with a producer as its client.
package bundled_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gleak"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func TestBundled(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyPollingInterval(time.Millisecond)
	RunSpecs(t, "The embedded cluster")
}

const (
	inTime = SpecTimeout(time.Minute)
	// ample is a time that a loaded machine does not use up.
	ample = 30 * time.Second
)

var _ = BeforeEach(func() {
	before := gleak.Goroutines()
	DeferCleanup(func() {
		Eventually(gleak.Goroutines).WithTimeout(ample).ShouldNot(gleak.HaveLeaked(before,
			gleak.IgnoringInBacktrace("github.com/cloudwego/netpoll.(*defaultPoll).Wait"),
			gleak.IgnoringCreator("github.com/onsi/ginkgo/v2/internal.(*Suite).runNode"),
		))
	})
})

// start starts a cluster that has the topic "orders", with one queue on each broker.
func start(options ...embedded.Option) *embedded.Cluster {
	GinkgoHelper()
	return embedded.StartForTest(GinkgoT(), append(options, embedded.WithTopic("orders", 1))...)
}

func connect(nameServers []string, options ...producer.Option) *producer.Producer {
	GinkgoHelper()
	p, err := producer.New(append([]producer.Option{producer.WithNameServers(nameServers...), producer.WithTimeout(ample)}, options...)...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(p.Close(ctx)).To(Succeed()) }, NodeTimeout(time.Minute))
	return p
}

func send(ctx context.Context, p *producer.Producer, m *producer.Message) producer.Result {
	GinkgoHelper()
	result, err := p.Send(ctx, m)
	Expect(err).NotTo(HaveOccurred())
	return result
}

func order(body string) *producer.Message {
	return &producer.Message{Topic: "orders", Body: []byte(body)}
}

func withBody(body string) OmegaMatcher { return HaveField("Body", BeEquivalentTo(body)) }
