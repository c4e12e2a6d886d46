package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/load"
)

const (
	queues      = 8
	messageSize = 1 << 10
	rate        = 1000 // messages a second, while latency is measured
)

// results holds each contender's, by round.
type results map[string][]result

// median returns zero for a contender that did not run.
func (rs results) median(contender string, of func(result) float64) float64 {
	var values []float64
	for _, r := range rs[contender] {
		values = append(values, of(r))
	}
	if slices.Sort(values); len(values) == 0 {
		return 0
	}
	return values[len(values)/2]
}

// compare gives the contenders their turns in rotation, after one each to warm up.
func (a *arena) compare(contenders []string, turn func(contender string) (result, error)) ([]string, results, error) {
	contenders = slices.DeleteFunc(contenders, func(name string) bool { return !a.contenders.MatchString(name) })
	rs := make(results)
	for round := range a.rounds + 1 {
		for _, contender := range contenders {
			r, err := turn(contender)
			if err != nil {
				return nil, nil, err
			}
			if round > 0 {
				rs[contender] = append(rs[contender], r)
			}
		}
	}
	return contenders, rs, nil
}

// drain measures the middle of a backlog, which leaves out a consumer's start and the queues
// that it finishes last.
func (a *arena) drain(ctx context.Context, out io.Writer) error {
	topic, err := a.newTopic(ctx, queues, a.backlog, messageSize)
	if err != nil {
		return err
	}
	o := order{Topic: topic, Skip: a.backlog / 10, Count: a.backlog * 8 / 10}
	contenders, rs, err := a.compare([]string{liftoff, officialGo, java, rawPulls}, func(contender string) (result, error) {
		return a.turn(ctx, contender, o)
	})
	if err != nil {
		return err
	}
	speed := func(name string) float64 {
		return rs.median(name, func(r result) float64 { return float64(o.Count) / r.Elapsed.Seconds() })
	}
	cpu := func(name string) float64 {
		return rs.median(name, func(r result) float64 { return r.CPU.Seconds() * 1e6 / float64(o.Count) })
	}
	fmt.Fprintf(out, "| Draining %d messages of 1 KiB | Messages a second | CPU µs a message |\n|---|--:|--:|\n", a.backlog)
	for _, name := range contenders {
		fmt.Fprintf(out, "| %s | %.0f | %.2f |\n", name, speed(name), cpu(name))
	}
	if fmt.Fprintln(out); len(contenders) == 4 {
		fmt.Fprintf(out, "Speed: %.2f× the faster official consumer, and %.0f%% of raw pulls (target: 2×, or 85%%).\n",
			speed(liftoff)/max(speed(officialGo), speed(java)), 100*speed(liftoff)/speed(rawPulls))
		fmt.Fprintf(out, "CPU: %.2f of official Go's (target: 0.33).\n\n", cpu(liftoff)/cpu(officialGo))
	}
	return nil
}

func (a *arena) latency(ctx context.Context, out io.Writer) error {
	contenders, rs, err := a.compare([]string{liftoff, officialGo, java}, func(contender string) (result, error) {
		topic, err := a.newTopic(ctx, queues, 0, messageSize)
		if err != nil {
			return result{}, err
		}
		sending, stop := context.WithCancel(ctx)
		defer stop()
		go a.trickle(sending, topic)
		return a.turn(ctx, contender, order{Topic: topic, Count: a.timed, Timed: true})
	})
	if err != nil {
		return err
	}
	p99 := func(name string) float64 {
		return rs.median(name, func(r result) float64 { return r.P99.Seconds() * 1e3 })
	}
	fmt.Fprint(out, "| From send to handler, at 1,000 a second | p50, ms | p99, ms |\n|---|--:|--:|\n")
	for _, name := range contenders {
		fmt.Fprintf(out, "| %s | %.2f | %.2f |\n", name, rs.median(name, func(r result) float64 { return r.P50.Seconds() * 1e3 }), p99(name))
	}
	if fmt.Fprintln(out); len(contenders) == 3 {
		fmt.Fprintf(out, "p99: %.2f of the better official consumer's (target: 1).\n\n", p99(liftoff)/min(p99(officialGo), p99(java)))
	}
	return nil
}

// trickle sends messages that start with the time, until ctx ends. One that fails only makes
// the turn longer.
func (a *arena) trickle(ctx context.Context, topic string) {
	m := &producer.Message{Topic: topic, Body: load.RandomBodies(messageSize)[0]}
	for due := time.Now(); ctx.Err() == nil; due = due.Add(time.Second / rate) {
		load.SleepUntil(due)
		binary.BigEndian.PutUint64(m.Body, uint64(time.Now().UnixNano()))
		_ = a.producer.SendAsync(ctx, m, func(producer.Result, error) {})
	}
}

// memory gives liftoff a backlog that is larger than its target, in a new process each time.
func (a *arena) memory(ctx context.Context, out io.Writer) error {
	const manyQueues, backlogBytes = 1000, 300 << 20
	fmt.Fprint(out, "| Blocked handlers, 1,000 queues, a backlog of 300 MiB | Buffered, MiB | All that the Go runtime took, MiB (target: 256) |\n|---|--:|--:|\n")
	for _, size := range []int{messageSize, 128 << 10} {
		topic, err := a.newTopic(ctx, manyQueues, backlogBytes/size, size)
		if err != nil {
			return err
		}
		a.dismiss(liftoff)
		r, err := a.turn(ctx, liftoff, order{Topic: topic, BlockedQueues: manyQueues})
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "| Messages of %d KiB | %d | %d |\n", size>>10, r.Buffered>>20, r.Memory>>20)
	}
	return nil
}
