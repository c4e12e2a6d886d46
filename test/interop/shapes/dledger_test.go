package shapes_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

var _ = on("While three DLedger nodes pass the lead around,", rocketmq.Config{Version: rocketmq.V5, Brokers: 1, Replication: rocketmq.DLedger}, func(s *stage) {
	// duringTransfers repeats step, and has it make progress between the transfers.
	duringTransfers := func(ctx context.Context, transfers int, step func()) {
		GinkgoHelper()
		sending, stop := context.WithCancel(ctx)
		var sender sync.WaitGroup
		defer sender.Wait()
		defer stop()
		sender.Go(func() {
			defer GinkgoRecover()
			for sending.Err() == nil {
				step()
			}
		})
		for transfer := 0; ; transfer++ {
			var before int64
			Eventually(ctx, func() (err error) { before, err = s.count(ctx); return err }).Should(Succeed())
			Eventually(ctx, s.count).Should(BeNumerically(">", before))
			if transfer == transfers {
				return
			}
			Eventually(ctx, s.TransferLeadership).Should(Succeed())
		}
	}

	// The queue has one writer, so offsets that no acknowledged batch explains belong to those that
	// failed, or to attempts that were repeated as if they had stored nothing.
	It("only a batch that is reported in doubt leaves messages behind", patience, func(ctx SpecContext) {
		const size = 800
		p, batch := s.producer(producer.WithRetries(0)), s.orders(size)
		for _, m := range batch {
			m.Queue = &route.Queue{Broker: "broker-a"}
		}
		var acknowledged, inDoubt, unexplained int64
		failures := map[string]int{}
		duringTransfers(ctx, 4, func() {
			results, err := p.SendBatch(ctx, batch)
			if err != nil {
				if producer.MaybeDelivered(err) {
					inDoubt += size
				}
				failures[fmt.Sprintf("%v, in doubt: %t", answerOf(err), producer.MaybeDelivered(err))]++
				return
			}
			unexplained = results[0].Offset - acknowledged
			acknowledged += size
			Expect(unexplained).To(And(BeNumerically(">=", 0), BeNumerically("<=", inDoubt)), "after %v", failures)
		})
		AddReportEntry("batches", fmt.Sprintf("%d acknowledged; %d messages left by %v", acknowledged/size, unexplained, failures))
	})

	It("no keyed async message fails, is lost or is out of order", patience, func(ctx SpecContext) {
		p, sent := s.producer(), 0
		pace := time.NewTicker(2 * time.Millisecond)
		defer pace.Stop()
		duringTransfers(ctx, 2, func() {
			<-pace.C
			m := s.order(sent)
			m.ShardingKey = "customer"
			Expect(p.SendAsync(ctx, m, nil)).To(Succeed())
			sent++
		})
		Expect(p.Flush(ctx)).To(Succeed())

		Eventually(ctx, func(g Gomega) {
			stored, err := s.stored(ctx)
			g.Expect(err).NotTo(HaveOccurred())
			var firstCopies []int
			for _, m := range stored {
				if serial := must(strconv.Atoi(string(m.Body))); !slices.Contains(firstCopies, serial) {
					firstCopies = append(firstCopies, serial)
				}
			}
			Expect(slices.IsSorted(firstCopies)).To(BeTrue(), "the order of first copies")
			g.Expect(sent-len(firstCopies)).To(BeZero(), "messages are missing")
		}).Should(Succeed())
	})
})

// answerOf returns the broker's answer in err, or else err.
func answerOf(err error) error {
	if answer := new(producer.BrokerError); errors.As(err, &answer) {
		return answer
	}
	return err
}
