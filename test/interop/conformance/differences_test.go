package conformance_test

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
)

// This file holds all that is known to differ. docs/testing.md gives the reasons.

// unsupportedFields are left out of transcripts.
var unsupportedFields = []string{
	"enableActingMaster", "masterAddr", "haServerAddr", // replication
	"attributes",                                // of a topic
	"IS_SUPPORT_HEART_BEAT_V2", "IS_SUB_CHANGE", // short heartbeats
}

// A difference is a request that the bundled servers answer with another code than some real ones.
type difference struct {
	name string
	ask  func(*session)
	// bundled is how the bundled servers' answer begins, after the request's code. Those of the
	// versions in unlike answer otherwise, and the rest alike.
	bundled string
	unlike  []broker.Version
}

var (
	only4 = []broker.Version{broker.Version4}
	only5 = []broker.Version{broker.Version5}
	both  = []broker.Version{broker.Version4, broker.Version5}
)

var differences = []difference{
	{"an unregistration with no client id", func(s *session) { s.broker.ask(s.unregistration("")) }, "SYSTEM_ERROR", both},
	{"a look-up with no topic", func(s *session) { s.nameServer.ask(lookUp("")) }, "SYSTEM_ERROR", both},
	{"a group with a bad name", func(s *session) { s.broker.ask(s.pull(0).with("consumerGroup", "two words")) }, "SUBSCRIPTION_GROUP_NOT_EXIST", only4},
	{"a nameserver's unknown code", func(s *session) { s.nameServer.askInVain(request{code: unknownCode}) }, "REQUEST_CODE_NOT_SUPPORTED", only4},
	{"a broker's heartbeat", func(s *session) {
		s.nameServer.askInVain(s.registration(0).withCode(protocol.BrokerHeartbeat).withBody(""))
	}, "SUCCESS", only4},
	{"a broker's first registration, with one topic", func(s *session) {
		one := s.registration(0)
		s.nameServer.ask(one.withBody(strings.ReplaceAll(one.body, "-spare", "-remote")))
	}, "SUCCESS", only5},
	{"a topic with over 1,024 queues", func(s *session) {
		s.note("17: refused %t", s.broker.call(createTopic(s.topic, 1025)).Code != protocol.Success)
	}, "refused true", both},
	{"a request for a queue's first time", func(s *session) {
		const getEarliestStoreTime = 32
		s.broker.ask(s.onQueue(getEarliestStoreTime))
	}, "REQUEST_CODE_NOT_SUPPORTED", both},
}

func (p *pair) describeDifferences() {
	Describe("but for what is listed:", func() {
		for _, d := range differences {
			It(d.name, SpecTimeout(30*time.Second), func(ctx SpecContext) {
				want, got := p.play(ctx, d.ask)
				Expect(got).To(ConsistOf(MatchRegexp(`^\d+: %s`, d.bundled)))
				if slices.Contains(d.unlike, p.real.version) {
					Expect(want).NotTo(Equal(got))
				} else {
					Expect(want).To(Equal(got))
				}
			})
		}
	})
}
