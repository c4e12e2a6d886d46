// Package features_test specifies what a producer can do besides a plain send,
// through its public API and against the bundled cluster.
package features_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gleak"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

func TestFeatures(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "features")
}

const (
	inTime = SpecTimeout(time.Minute)
	// ample is a budget that a loaded machine does not use up, and brief one for a
	// send that is meant to.
	ample = 30 * time.Second
	brief = 300 * time.Millisecond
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

// startCluster starts one that has the topic "orders", with one queue on each broker.
func startCluster(options ...embedded.Option) *embedded.Cluster {
	GinkgoHelper()
	return embedded.StartForTest(GinkgoT(), append([]embedded.Option{embedded.WithTopic("orders", 1)}, options...)...)
}

func version(v broker.Version) embedded.Option {
	return embedded.WithBrokerOptions(broker.WithVersion(v))
}

// bothVersions are the entries of a table whose body takes a [broker.Version].
var bothVersions = []TableEntry{Entry("on 4.9", broker.Version4), Entry("on 5.x", broker.Version5)}

func newProducer(cluster *embedded.Cluster, options ...producer.Option) *producer.Producer {
	GinkgoHelper()
	defaults := []producer.Option{producer.WithNameServers(cluster.NameServers()...), producer.WithTimeout(ample)}
	p, err := producer.New(append(defaults, options...)...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(p.Close(ctx)).To(Succeed()) }, NodeTimeout(time.Minute))
	return p
}

func order(body string) *producer.Message {
	return &producer.Message{Topic: "orders", Body: []byte(body)}
}

// with returns m after change.
func with(m *producer.Message, change func(*producer.Message)) *producer.Message {
	change(m)
	return m
}

func briefly(m *producer.Message) *producer.Message {
	m.Timeout = brief
	return m
}

func send(ctx context.Context, p *producer.Producer, m *producer.Message) producer.Result {
	GinkgoHelper()
	result, err := p.Send(ctx, m)
	Expect(err).NotTo(HaveOccurred())
	return result
}

// sendTogether sends messages while the brokers are frozen, so that most of them
// wait and are batched. It returns the error of each.
func sendTogether(ctx context.Context, cluster *embedded.Cluster, p *producer.Producer, messages []*producer.Message) []error {
	GinkgoHelper()
	for _, b := range cluster.Brokers() {
		b.Freeze()
	}
	errs := make([]error, len(messages))
	for i, m := range messages {
		Expect(p.SendAsync(ctx, m, func(_ producer.Result, err error) { errs[i] = err })).To(Succeed())
	}
	for _, b := range cluster.Brokers() {
		b.Thaw()
	}
	Expect(p.Flush(ctx)).To(Succeed())
	return errs
}

// errorOf drops a call's result, which a failed send fills too.
func errorOf[T any](_ T, err error) error { return err }

func bodies(messages []broker.Message) []string {
	all := make([]string, len(messages))
	for i, m := range messages {
		all[i] = string(m.Body)
	}
	return all
}

// failWith matches an error that has cause, and phrases in its text.
func failWith(cause error, phrases ...string) OmegaMatcher {
	matchers := []OmegaMatcher{MatchError(cause)}
	for _, phrase := range phrases {
		matchers = append(matchers, MatchError(ContainSubstring(phrase)))
	}
	return And(matchers...)
}

func beRefusedWith(code broker.Code) OmegaMatcher {
	return MatchError(func(err error) bool {
		var answer *producer.BrokerError
		return errors.As(err, &answer) && answer.Code == int(code)
	}, "a broker's "+code.String())
}

// journal collects values from any goroutine.
type journal[T any] struct {
	mu     sync.Mutex
	values []T
}

func (j *journal[T]) add(value T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.values = append(j.values, value)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append([]T(nil), j.values...)
}
