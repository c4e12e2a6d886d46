package consumer_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/admin"
	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/consumer"
	"github.com/liftoff/liftoff/embedded"
)

// A real broker can lose one of a group's first saves for a topic if they come together.
func TestAGroupsFirstSave(t *testing.T) {
	const latency = 100 * time.Millisecond
	// firstSave returns when the broker has a first offset, whose answer then takes d.
	firstSave := func(r *rig, d time.Duration, save func()) {
		r.sendToAll(1)
		r.brokerA().Inject(broker.Latency(d).On(broker.AllRequests))
		save()
		r.Eventually(r.saved).WithTimeout(time.Minute).WithPolling(time.Millisecond).Should(ContainElement(int64(1)))
	}
	goesAlone := func(r *rig, save func()) {
		firstSave(r, latency, save)
		time.Sleep(latency / 2)
		r.Expect(r.saved()).To(ContainElement(Not(Equal(int64(1)))))
		time.Sleep(latency)
		r.Expect(r.saved()).To(Equal([]int64{1, 1}))
	}

	spec(t, "goes alone after a message", func(r *rig) {
		goesAlone(r, func() { r.run(r.newMember(), succeed) })
	})
	spec(t, "goes alone when it starts at the latest", func(r *rig) {
		goesAlone(r, func() { r.run(r.newMember(consumer.WithStart(consumer.Latest)), succeed) })
	})
	spec(t, "goes alone in a reset on 4.9", func(r *rig) {
		r.Expect(r.cluster.CreateTopic("refunds", 1)).To(Succeed())
		other, err := consumer.New(r.configOn(r.network.NewMachine()), group, consumer.WithTopic("refunds"))
		r.Expect(err).NotTo(HaveOccurred())
		founder := &member{Consumer: other} // A reset needs a group that exists.
		r.run(founder, succeed)
		time.Sleep(soon)
		r.Expect(founder.stop()).To(Succeed())

		operator, err := admin.New(r.configOn(r.network.NewMachine()))
		r.Expect(err).NotTo(HaveOccurred())
		defer operator.Close()
		ended := make(chan error, 1)
		goesAlone(r, func() {
			go func() {
				_, err := operator.Reset(r.t.Context(), group, admin.Latest, "orders")
				ended <- err
			}()
		})
		r.Expect(<-ended).To(Succeed())
	}, embedded.WithBrokerOptions(broker.WithVersion(broker.Version4)))
	spec(t, "does not hold up the others for long if its answer is late", func(r *rig) {
		firstSave(r, 1500*time.Millisecond, func() { r.run(r.newMember(), succeed) })
		time.Sleep(600 * time.Millisecond)
		r.Expect(r.saved()).To(Equal([]int64{1, 1}))
	})
}
