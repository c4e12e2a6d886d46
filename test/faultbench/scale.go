//go:build linux

package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/liftoff/liftoff/producer"
)

// idleTime covers one refresh of every route and one heartbeat to every broker.
const idleTime = 35 * time.Second

// weight is what a producer costs once it has used every topic and broker.
type weight struct {
	Bytes   float64
	IdleCPU time.Duration // over idleTime
	SendCPU time.Duration // for one sync send
}

// growth compares a producer's costs on two clusters, one ten times the other.
func growth(small, large size) func() figures {
	return func() figures {
		var a, b weight
		check(delegate(job{Weigh: &small}, &a))
		check(delegate(job{Weigh: &large}, &b))
		perSecond := func(d time.Duration) float64 { return d.Seconds() * 1000 / idleTime.Seconds() }
		return figures{
			{Label: "memory", Value: b.Bytes / (1 << 20), Unit: " MiB"},
			figure{Label: "memory growth", Value: b.Bytes / a.Bytes, Unit: "×"}.under(11), // a tenth for noise
			{Label: "idle CPU", Value: perSecond(b.IdleCPU), Unit: " ms/s"},
			figure{Label: "idle growth", Value: float64(b.IdleCPU) / float64(a.IdleCPU), Unit: "×"}.under(11),
			{Label: "CPU a send", Value: b.SendCPU.Seconds() * 1e6, Unit: " µs"},
			figure{Label: "send growth", Value: float64(b.SendCPU) / float64(a.SendCPU), Unit: "×"}.under(1.3),
		}
	}
}

func weigh(s size) (w weight) {
	cluster := startRemoteCluster(s)
	defer cluster.stop()
	before := liveMemory()
	p := newProducer(cluster.nameServers...)
	useEverything(p, s)
	w.Bytes = liveMemory() - before

	// The median of several runs, each of which visits the topics in turn.
	const sends = 10_000
	runs := make([]time.Duration, 5)
	for i := range runs {
		start := cpuTime()
		for n := range sends {
			sendTo(p, n%s.Topics)
		}
		runs[i] = (cpuTime() - start) / sends
	}
	slices.Sort(runs)
	w.SendCPU = runs[len(runs)/2]

	start := cpuTime()
	time.Sleep(idleTime)
	w.IdleCPU = cpuTime() - start
	check(p.Close(context.Background()))
	return w
}

func topicsGoUnused() figures {
	s := size{Topics: 10_000, Brokers: 2}
	cluster := startRemoteCluster(s)
	defer cluster.stop()
	before := liveMemory()
	p := newProducer(cluster.nameServers...)
	useEverything(p, s)
	inUse := liveMemory() - before
	time.Sleep(11 * time.Minute) // routes are kept for 10
	kept := figure{Label: "memory kept", Value: 100 * (liveMemory() - before) / inUse, Unit: "%"}
	return figures{count("topics known", p.Stats().Topics).none(), kept.under(15)} // maps keep their tables
}

func useEverything(p *producer.Producer, s size) {
	const senders = 10
	var sends sync.WaitGroup
	for first := range senders {
		sends.Go(func() {
			for i := first; i < s.Topics; i += senders {
				for range s.Brokers {
					sendTo(p, i)
				}
			}
		})
	}
	sends.Wait()
}

func sendTo(p *producer.Producer, topic int) {
	m := message(128)
	m.Topic = topicName(topic)
	must(p.Send(context.Background(), m))
}
