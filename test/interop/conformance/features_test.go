package conformance_test

import (
	"fmt"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

func millisFromNow(d time.Duration) string { return fmt.Sprint(time.Now().Add(d).UnixMilli()) }

var delays = []script{
	{"by a level", func(s *session) {
		s.broker.ask(s.message("late", "DELAY", "1", "TAGS", "A", "WAIT", "true", "TIMER_DELAY_SEC", "3600").with("h", 7))
		s.consume(s.topic, 1)
	}},
	sending("by the highest level, one beyond it, or none", func(s *session) []request {
		return each([]string{"18", "99", "0", "-1"}, func(level string) request { return s.message("level"+level, "DELAY", level) })
	}),
	sending("by a level that is no number", func(s *session) []request { return []request{s.message("soon", "DELAY", "soon")} }),
	{"by each kind of timer", func(s *session) {
		timers := [][]string{{"TIMER_DELAY_SEC", "1"}, {"TIMER_DELAY_MS", "1000"}, {"TIMER_DELIVER_MS", millisFromNow(2 * time.Second)}}
		for _, timer := range timers {
			s.broker.must(createTopic(s.topic+timer[0], 1))
			s.broker.ask(s.message("timed", timer...).with("b", s.topic+timer[0]))
		}
		for _, timer := range timers {
			s.consume(s.topic+timer[0], 1)
		}
	}},
	sending("by a timer that is far off, past or spent", func(s *session) []request {
		return []request{
			s.message("tomorrow", "TIMER_DELAY_SEC", "86400"),
			s.message("past", "TIMER_DELIVER_MS", bornAt),
			s.message("negative", "TIMER_DELAY_SEC", "-5"),
			s.message("spent", "TIMER_DELAY_SEC", "3600", "TIMER_OUT_MS", bornAt),
		}
	}),
	sending("by a timer that is too far off, or no number", func(s *session) []request {
		return []request{s.message("far", "TIMER_DELAY_SEC", "300000"), s.message("soon", "TIMER_DELAY_MS", "soon")}
	}),
}

func (s *session) recall(handle string) request {
	return request{code: protocol.RecallMessage, fields: fields{"producerGroup": s.group, "topic": s.topic, "recallHandle": handle}}
}

var recalls = []script{
	{"of a timed message", func(s *session) {
		receipt := s.broker.ask(s.message("recalled", "TIMER_DELAY_SEC", "3"))
		s.broker.must(s.message("kept", "TIMER_DELAY_SEC", "4"))
		s.broker.ask(s.recall(receipt.Fields.Get("recallHandle")))
		s.consume(s.topic, 1)
	}},
	{"with a handle that is wrong", func(s *session) {
		good := protocol.RecallHandle{Topic: s.topic, Broker: "broker-a", DueAt: time.Now().Add(time.Hour).UnixMilli(), MessageID: "id"}
		otherTopic, otherBroker, past, far := good, good, good, good
		otherTopic.Topic, otherBroker.Broker, past.DueAt, far.DueAt = "other", "broker-z", 1, 2*good.DueAt
		for _, handle := range []string{good.String(), otherTopic.String(), otherBroker.String(), past.String(), far.String(), "junk"} {
			s.broker.ask(s.recall(handle))
		}
		s.broker.ask(s.recall(otherTopic.String()).with("topic", "other"))
	}},
}

// half is born now, since a real broker times its checks from then.
func (s *session) half(body string, properties ...string) request {
	return s.message(body, append(properties, "TRAN_MSG", "true", "PGROUP", s.group)...).
		with("f", protocol.FlagPrepared).with("g", millisFromNow(0))
}

func (s *session) decision(decision int, receipt *remoting.Frame) request {
	return request{code: protocol.EndTransaction, fields: fields{
		"producerGroup": s.group, "topic": s.topic, "tranStateTableOffset": receipt.Fields.Get("queueOffset"),
		"commitLogOffset": fmt.Sprint(positionOf(receipt)), "commitOrRollback": fmt.Sprint(decision),
		"fromTransactionCheck": "false", "msgId": "id",
	}}
}

var transactions = []script{
	{"that is committed, and committed again", func(s *session) {
		commit := s.decision(protocol.FlagCommit, s.broker.ask(s.half("paid", "TAGS", "A", "WAIT", "true").with("h", 7)))
		s.consumeNow()
		s.broker.ask(commit)
		s.broker.ask(commit)
		s.consumeNow()
	}},
	{"that is rolled back", func(s *session) {
		s.broker.ask(s.decision(protocol.FlagRollback, s.broker.ask(s.half("unpaid"))))
		s.consumeNow()
	}},
	{"that is left open", func(s *session) {
		s.broker.askInVain(s.decision(0, s.broker.ask(s.half("open"))))
		s.consumeNow()
	}},
	{"that has the property but not the flag", func(s *session) {
		s.broker.ask(s.decision(protocol.FlagCommit, s.broker.ask(s.half("paid").with("f", 0))))
		s.consumeNow()
	}},
	{"that also has a delay", func(s *session) {
		s.broker.ask(s.decision(protocol.FlagCommit, s.broker.ask(s.half("paid", "DELAY", "1"))))
		s.pass(1500 * time.Millisecond)
		s.consumeNow()
	}},
	{"that is decided wrongly", func(s *session) {
		commit := s.decision(protocol.FlagCommit, s.broker.ask(s.half("paid")))
		s.broker.ask(commit.with("producerGroup", "other"))
		s.broker.ask(commit.with("tranStateTableOffset", 1<<40))
		s.broker.ask(commit.with("commitLogOffset", 1<<40))
		s.broker.ask(commit.with("commitLogOffset", ""))
		s.broker.ask(commit.with("commitOrRollback", 5))
		s.broker.ask(commit.with("commitOrRollback", protocol.FlagRollback).with("producerGroup", "other"))
		s.consumeNow()
	}},
	{"that is decided after its immunity", func(s *session) {
		commit := s.decision(protocol.FlagCommit, s.broker.ask(s.half("paid", protocol.PropCheckImmunity, "1")))
		s.pass(1200 * time.Millisecond)
		s.broker.ask(commit)
	}},
	{"that is checked", func(s *session) {
		s.broker.must(s.producerHeartbeat("checker"))
		receipt := s.broker.ask(s.half("open", "TAGS", "A"))
		check := s.broker.hear()
		s.broker.ask(s.decision(protocol.FlagCommit, receipt).with("fromTransactionCheck", true).
			with("tranStateTableOffset", check.Fields.Get("tranStateTableOffset")).
			with("commitLogOffset", check.Fields.Get("commitLogOffset")))
		s.consume(s.topic, 1)
	}},
}

func (s *session) reply(to string) request {
	return s.message("re", "MSG_TYPE", "reply", "CORRELATION_ID", "42", "REPLY_TO_CLIENT", to, "TTL", "3000").
		withCode(protocol.SendReplyMessageV2)
}

var replies = []script{
	{"whose requester is connected", func(s *session) {
		requester := s.dial(s.brokerAddr)
		requester.must(s.producerHeartbeat(s.group))
		for _, reply := range []request{s.reply(s.group), longNames(protocol.SendReplyMessage, s.reply(s.group))} {
			s.broker.ask(reply)
			requester.hear()
		}
		s.consumeNow()
	}},
	sending("whose requester is not", func(s *session) []request { return []request{s.reply("gone"), s.reply("")} }),
	sending("to a queue or a topic that does not exist", func(s *session) []request {
		return []request{s.reply("gone").with("e", 2), s.reply("gone").with("b", s.topic+"-new").with("c", "unknown")}
	}),
	{"whose topic every broker has", func(s *session) { s.route("DefaultCluster_REPLY_TOPIC") }},
}
