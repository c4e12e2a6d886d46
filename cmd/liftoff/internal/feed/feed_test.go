package feed

import (
	"time"

	g "github.com/onsi/ginkgo/v2" // named, since it has a Report too
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

// The steps are taken by hand, since a run meets this order only in a race.
var _ = g.It("A feed that gives up just as its last message is stored still fails, for the lines left", func(ctx g.SpecContext) {
	cluster := embedded.StartForTest(g.GinkgoT(), embedded.WithTopic("orders", 1))
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	Expect(err).NotTo(HaveOccurred())
	f := newFeed(Config{Producer: p, Window: 1, Patience: time.Hour, OnReceipt: func(Receipt) error { return nil }}, nil)

	f.accept(ctx, item{message: producer.Message{Topic: "orders", Body: []byte("A-17")}, line: 1})
	Eventually(ctx, f.window.oldest().future.Done()).Should(BeClosed())
	f.giveUp(ErrStalled)

	Expect(f.report).To(Equal(Report{Done: 1, UnsentFrom: 2}))
	Expect(f.failure(ctx)).To(MatchError(ErrStalled))
}, g.SpecTimeout(time.Minute))
