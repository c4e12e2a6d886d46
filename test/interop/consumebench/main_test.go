package main

import (
	"encoding/binary"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestAMeterMeasuresOnlyAConsumerThatHasCaughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, m := NewWithT(t), newMeter(order{Skip: 1, Count: 3, Timed: true})
		for _, latency := range []time.Duration{time.Hour, 9 * time.Second, 4, 3, 1, 2, 5} {
			m.see(binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(-latency).UnixNano())))
			time.Sleep(time.Second)
		}
		g.Expect(m.done).To(BeClosed())
		g.Expect(m.result).To(And(HaveField("Elapsed", 2*time.Second), HaveField("P50", time.Duration(2)), HaveField("P99", time.Duration(3))))
	})
}
