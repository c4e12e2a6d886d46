package trace_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer/internal/trace"
)

type line string

func (l line) Append(dst []byte) []byte { return append(dst, l...) }

type message struct {
	Body string
	Keys []string
}

// gathered returns the messages that come of what add does, and of closing.
func gathered(t *testing.T, add func(*trace.Gatherer)) (sent []message) {
	synctest.Test(t, func(*testing.T) {
		g := trace.NewGatherer(func(body []byte, keys []string) { sent = append(sent, message{string(body), slices.Clone(keys)}) })
		add(g)
		g.Close()
	})
	return sent
}

func TestRecordsAreSentTogetherWithinASecondAndAtTheEnd(t *testing.T) {
	NewWithT(t).Expect(gathered(t, func(g *trace.Gatherer) {
		g.Add(trace.Record{Encoder: line("a"), ID: "1", Keys: "k l"})
		g.Add(trace.Record{Encoder: line("b"), ID: "2"})
		time.Sleep(time.Second)
		g.Add(trace.Record{Encoder: line("c"), ID: "3"})
	})).To(Equal([]message{{"ab", []string{"1", "k", "l", "2"}}, {"c", []string{"3"}}}))
}

func TestAMessageIsSentBeforeItGrowsTooLarge(t *testing.T) {
	for part, record := range map[string]trace.Record{
		"body": {Encoder: line(strings.Repeat("x", 70_000)), ID: "1"},
		"keys": {Encoder: line("x"), ID: "1", Keys: strings.Repeat("k", 7000)},
	} {
		NewWithT(t).Expect(gathered(t, func(g *trace.Gatherer) {
			for range 6 {
				g.Add(record)
			}
		})).To(HaveLen(3), part)
	}
}

func TestRecordsAreDroppedWhileSendingIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const added = 50_000
		sent, stuck := 0, make(chan struct{})
		g := trace.NewGatherer(func(body []byte, _ []string) {
			<-stuck
			sent += len(body)
		})
		for range added {
			g.Add(trace.Record{Encoder: line("x")})
		}
		close(stuck)
		g.Close()
		NewWithT(t).Expect(sent).To(And(BeNumerically(">", 10_000), BeNumerically("<", added)))
	})
}
