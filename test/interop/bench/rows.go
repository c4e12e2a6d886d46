package main

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/liftoff/liftoff/test/interop/internal/contender"
	"github.com/liftoff/liftoff/test/interop/internal/load"
)

// A row is one piece of work, and those who do it.
type row struct {
	name     string
	server   serverKind
	work     load.Work
	entrants []entrant
	targets  []target
	charted  bool
}

// An entrant is a contender in a process of its own.
type entrant struct {
	name   string
	setup  contender.Setup
	server serverKind // if not the row's
	keys   int        // how many sharding keys it uses
}

// A target bounds the ratio of an entrant's metric to that of the best of some others.
type target struct {
	entrant entrant
	metric  metric
	ratio   float64
	against field
}

// A field is entrants of whom only the best counts.
type field struct {
	name     string
	entrants []entrant
}

func only(e entrant) field { return field{e.name, []entrant{e}} }

var (
	liftoff         = entrant{name: "liftoff", setup: contender.Setup{Kind: contender.Liftoff}}
	standardSockets = entrant{name: "liftoff, standard sockets", setup: contender.Setup{Kind: contender.Liftoff, StandardSockets: true}}
	fourConnections = entrant{name: "liftoff, 4 connections", setup: contender.Setup{Kind: contender.Liftoff, Connections: 4}}
	unbatched       = entrant{name: "liftoff, without batching", setup: contender.Setup{Kind: contender.Liftoff, WithoutBatching: true}}
	uncompressed    = entrant{name: "liftoff, without compression", setup: contender.Setup{Kind: contender.Liftoff, WithoutCompression: true}}
	keyed           = entrant{name: "liftoff, 1,000 keys", setup: liftoff.setup, keys: 1000}
	toBundled       = entrant{name: "liftoff, to the bundled broker", setup: liftoff.setup, server: bundledBroker}

	officialGo   = entrant{name: "official Go", setup: contender.Setup{Kind: contender.OfficialGo}}
	java         = entrant{name: "Java", setup: contender.Setup{Kind: contender.Java}}
	javaBatching = entrant{name: "Java, batching", setup: contender.Setup{Kind: contender.Java, AutoBatch: true}}

	peers    = field{"the better of official Go and Java", []entrant{officialGo, java}}
	allPeers = field{"the best peer", []entrant{officialGo, java, javaBatching}}
	ceilings = field{"the ceiling", []entrant{ceiling(4, 1), ceiling(16, 1), ceiling(4, 4), ceiling(16, 4)}}
)

func ceiling(batches, connections int) entrant {
	return entrant{
		name:  fmt.Sprintf("ceiling, %d batches on %d", batches, connections),
		setup: contender.Setup{Kind: contender.Ceiling, Batches: batches, Connections: connections},
	}
}

func rows() []row {
	const window = 4096
	kib := load.RandomBodies(1024)
	work := func(mode load.Mode, inFlight int, bodies [][]byte) load.Work {
		return load.Work{Topics: []string{mainTopic}, Bodies: bodies, Mode: mode, InFlight: inFlight}
	}
	async, small := work(load.Async, window, kib), work(load.Async, window, load.RandomBodies(128))
	crowd, alone := work(load.Sync, 64, kib), work(load.Sync, 1, kib)
	steady, signed, scattered := async, async, async
	steady.Rate = 1000
	signed.AccessKey, signed.SecretKey = "bench-user", "bench-secret"
	scattered.Topics = load.Names(mainTopic, 100)
	usual := work(load.Async, window, load.TextBodies(512))
	usual.Senders, usual.Labels = 16, load.Labels{
		Tag:        "paid",
		Keys:       []string{"order-20417", "customer-8841"},
		Properties: map[string]string{"region": "north", "channel": "web", "schema": "order.v3"},
	}

	return []row{
		newRow("sink, async, 1 KiB", promptSink, async).headline(2, only(javaBatching)).expect(liftoff, cpu, 0.5, only(javaBatching)).
			with(ceilings.entrants...).with(standardSockets, fourConnections).
			expect(keyed, rate, 0.7, only(liftoff)).expect(unbatched, rate, 5, only(officialGo)),
		newRow("sink, async, 128 B", promptSink, small).headline(2, only(javaBatching)).expect(liftoff, cpu, 0.5, only(javaBatching)).
			with(ceilings.entrants...).with(standardSockets).expect(keyed, rate, 0.7, only(liftoff)),
		newRow("sink, 64 sync callers, 1 KiB", promptSink, crowd).headline(15, only(officialGo)).with(standardSockets),
		newRow("sink, 1 sync caller, 1 KiB", promptSink, alone).headline(1.8, only(officialGo)).with(standardSockets),
		newRow("sink, a usual message, 16 senders", promptSink, usual).expect(liftoff, rate, 2, only(javaBatching)),

		// Java is left out: a loop of oneway sends stalls its event loop, and most never leave.
		row{name: "sink, oneway, 1 KiB", server: promptSink, work: work(load.Oneway, 1, kib)}.expect(liftoff, rate, 1, only(officialGo)),
		newRow("sink, async, 16 KiB of text", promptSink, work(load.Async, window, load.TextBodies(16<<10))).with(uncompressed),
		newRow("sink, async, 1 KiB, signed", promptSink, signed),
		newRow("sink, async, 1 KiB, TLS", tlsSink, async),
		newRow("sink, async, 1 KiB, 100 topics", promptSink, scattered),
		newRow("late sink, async, 1 KiB", lateSink, async).with(fourConnections, unbatched).expect(keyed, rate, 0.7, only(liftoff)),
		newRow("late sink, async, 1 KiB, 100 topics", lateSink, scattered),
		newRow("late sink, 64 sync callers, 1 KiB", lateSink, crowd),

		// The real broker comes last, since the kernel goes on writing its files for a while.
		newRow("real, 64 sync callers, 1 KiB", realBroker, crowd).headline(1.9, only(javaBatching)),
		newRow("real, 1 sync caller, 1 KiB", realBroker, alone).headline(1.4, peers),
		row{name: "real, 1,000 a second, 1 KiB", server: realBroker, work: steady}.
			expect(liftoff, p50, 1, allPeers).expect(liftoff, p99, 1, allPeers),
		newRow("real, async, 128 B", realBroker, small).headline(0.8, ceilings).expect(liftoff, rate, 1.2, only(javaBatching)).
			expect(toBundled, rate, 1, only(liftoff)),
		newRow("real, async, 1 KiB", realBroker, async).headline(0.85, ceilings).expect(liftoff, rate, 1.2, only(javaBatching)).
			with(fourConnections).expect(keyed, rate, 0.7, only(liftoff)).expect(toBundled, rate, 1, only(liftoff)),
	}
}

// newRow races liftoff against every peer, none of which may be ahead.
func newRow(name string, server serverKind, work load.Work) row {
	return row{name: name, server: server, work: work}.expect(liftoff, rate, 1, allPeers)
}

func (r row) with(entrants ...entrant) row {
	for _, e := range entrants {
		if !slices.Contains(r.entrants, e) {
			r.entrants = append(r.entrants, e)
		}
	}
	return r
}

func (r row) expect(e entrant, m metric, ratio float64, against field) row {
	r.targets = append(r.targets, target{e, m, ratio, against})
	return r.with(e).with(against.entrants...)
}

// headline puts r in the chart, with a target for liftoff's rate.
func (r row) headline(ratio float64, against field) row {
	r.charted = true
	return r.expect(liftoff, rate, ratio, against)
}

// choose keeps the rows and entrants whose names match.
func choose(rows []row, rowNames, entrantNames *regexp.Regexp) (chosen []row) {
	for _, r := range rows {
		r.entrants = slices.DeleteFunc(r.entrants, func(e entrant) bool { return !entrantNames.MatchString(e.name) })
		if rowNames.MatchString(r.name) && len(r.entrants) > 0 {
			chosen = append(chosen, r)
		}
	}
	return chosen
}
