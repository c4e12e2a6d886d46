// Package chaos_test sends in every mode while brokers and nameservers fail at
// random, and then checks what each send was told against what the brokers hold.
//
// A seed fixes a round's options, its faults and what each sender does. It cannot
// fix how they interleave, so a failure may take several runs to come back:
//
//	go test ./test/chaos -chaos.seed=17 -chaos.rounds=1 -count=1
//	go test ./test/chaos -chaos.rounds=600 -timeout=30m -v
package chaos_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

var (
	firstSeed = flag.Uint64("chaos.seed", 1, "the first round's seed; each further round takes the next")
	rounds    = flag.Uint64("chaos.rounds", 10, "how many rounds to run, each of about a second")
)

func TestChaos(t *testing.T) {
	RegisterFailHandler(Fail)
	var total tally
	t.Cleanup(func() { t.Log(total) })
	Describe("A producer under random faults", func() {
		for i := range *rounds {
			seed := *firstSeed + i
			It(fmt.Sprintf("keeps its contracts with -chaos.seed=%d", seed), func(ctx SpecContext) {
				playRound(ctx, seed, &total)
			}, SpecTimeout(2*time.Minute))
		}
	})
	RunSpecs(t, "Chaos")
}

func playRound(ctx context.Context, seed uint64, total *tally) {
	before := takeBaseline()
	plan := drawPlan(dice{rand.New(rand.NewPCG(seed, 0))})
	GinkgoWriter.Printf("%+v\n", plan)

	hosts := new(loopbackHosts)
	cluster, err := embedded.Start(plan.clusterOptions(hosts.next())...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Close)
	p, err := producer.New(plan.producerOptions(cluster)...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { _ = closeWithin(context.Background(), p, 0) }) // for a round that fails early

	book := new(ledger)
	sending, stopSending := context.WithCancel(ctx)
	defer stopSending()
	var senders sync.WaitGroup
	for i := range plan.senders {
		s := newSender(i, dice{rand.New(rand.NewPCG(seed, uint64(2+i)))}, p, book, plan)
		senders.Go(func() { s.run(sending) })
	}
	faults := &saboteur{dice: dice{rand.New(rand.NewPCG(seed, 1))}, cluster: cluster, hosts: hosts}
	faults.run(ctx, plan.faults)

	if plan.closeUnderFaults {
		By("closing beside the senders and the faults")
		book.noteUntold(closeWithin(ctx, p, plan.closePatience))
		stopSending()
		senders.Wait()
		faults.heal()
	} else {
		By("healing the cluster, and then closing")
		faults.heal()
		stopSending()
		senders.Wait()
		book.noteUntold(p.Flush(ctx))
		Expect(book.unanswered()).To(BeEmpty(), "sends with no outcome after Flush")
		expectEveryQueueToWork(ctx, p, book)
		expectAllRoomToBeFree(ctx, p, book, cluster, plan)
		book.noteUntold(p.Close(ctx))
		Expect(book.unanswered()).To(BeEmpty(), "sends with no outcome after Close")
	}

	By("checking that the producer has let go of everything")
	expectNoConnections(ctx, cluster)
	Expect(cluster.Close()).To(Succeed())
	before.expectRestored(ctx)

	By("checking the ledger against the brokers")
	a := audit(book, cluster, p.Stats(), plan)
	total.add(a.tally)
	Expect(a.findings[:min(len(a.findings), 10)]).To(BeEmpty(), "%d broken contracts", len(a.findings))
}

func closeWithin(ctx context.Context, p *producer.Producer, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return p.Close(ctx)
}
