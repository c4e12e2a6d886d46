package conformance_test

import (
	"strings"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

const sizeLimit = 4 << 20

var sends = []script{
	sending("with short and with long field names", func(s *session) []request {
		m := s.message("hello", "TAGS", "paid", "KEYS", "a b", "city", "Zürich").with("h", 7)
		return []request{m, longNames(protocol.SendMessage, m), m.with("e", 1)}
	}),
	{"with a binary header", func(s *session) {
		s.broker.encoding = remoting.Binary
		s.broker.ask(s.message("hello"))
		s.consumeNow()
	}},
	{"that is oneway", func(s *session) {
		s.broker.tell(s.message("hello"))
		s.consume(s.topic, 1)
	}},
	sending("with no id, no properties or malformed ones", func(s *session) []request {
		return each([]string{encode("TAGS", "A"), "", "loose", "a\x01\x02\x01b\x02c\x01d\x01e\x02", encode("k", "1", "k", "2")},
			func(properties string) request { return s.message("hello").with("i", properties) })
	}),
	sending("with properties that the broker changes", func(s *session) []request {
		return []request{
			s.message("waits", "WAIT", "true"), s.message("hurries", "WAIT", "false"),
			s.message("popped", "POP_CK", "1"), s.message("foreign", "CLUSTER", "other", "MSG_REGION", "elsewhere"),
		}
	}),
	sending("with each system flag", func(s *session) []request {
		return each([]int{0x1, 0x301, 0x2, protocol.FlagCommit},
			func(flag int) request { return s.message("flagged").with("f", flag) })
	}),
	sending("with a transaction's flag but not its property", func(s *session) []request {
		return each([]int{protocol.FlagPrepared, protocol.FlagRollback},
			func(flag int) request { return s.message("flagged", "DELAY", "0").with("f", flag) })
	}),
	sending("with a count of redeliveries", func(s *session) []request {
		return []request{s.message("again").with("j", 20).with("l", 1)}
	}),
	sending("with no body", func(s *session) []request { return []request{s.message("")} }),
	sending("with a body at and over the limit", func(s *session) []request {
		return each([]int{sizeLimit, sizeLimit + 1, sizeLimit + 1<<20},
			func(size int) request { return s.message("big").withBody(strings.Repeat("x", size)) })
	}),
	sending("with properties around their limit", func(s *session) []request {
		return each([]int{32_600, 32_720, 32_721, 32_722, 32_723, 32_724, 32_725, 32_726, 32_727, 32_728, 32_729, 32_730, 40_000},
			func(size int) request { return s.message("p", "long", strings.Repeat("x", size)) })
	}),
	sending("to a queue that the topic lacks", func(s *session) []request {
		return []request{s.message("lost").with("e", 2)}
	}),
	{"that leaves the queue to the broker", func(s *session) {
		s.broker.must(createTopic(s.topic, 1))
		s.broker.ask(s.message("anywhere").with("e", -1))
		s.consumeNow()
	}},
	{"to a queue that can only be read", func(s *session) {
		s.broker.must(createTopic(s.topic, 1).with("readQueueNums", 2))
		s.broker.ask(s.message("hello").with("e", 1))
	}},
	sending("to a topic with a bad name", func(s *session) []request {
		return each([]string{" ", "two words", "订单", "a.b", strings.Repeat("t", 128)},
			func(topic string) request { return s.message("hello").with("b", topic) })
	}),
	sending("to a topic of the broker's own", func(s *session) []request {
		return each([]string{
			"SCHEDULE_TOPIC_XXXX", "RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC",
			"SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT", "TBW102", "RMQ_SYS_TRACE_TOPIC", "broker-a", "DefaultCluster",
		}, func(topic string) request { return s.message("hello").with("b", topic) })
	}),
	sending("that lacks a field", func(s *session) []request {
		return each(strings.Split("acdefghjkm", ""), func(field string) request { return s.message("no-"+field).with(field, "") })
	}),
	sending("with a word for a number", func(s *session) []request {
		return each(strings.Split("defgh", ""), func(field string) request { return s.message("bad-"+field).with(field, "one") })
	}),
	{"that creates its topic", func(s *session) {
		for topic, queues := range []int{4, 100} {
			name := s.topic + strings.Repeat("-new", topic+1)
			s.nameServer.ask(lookUp(name))
			s.broker.ask(s.message("first").with("b", name).with("d", queues))
			s.route(name)
			s.consume(name, 1)
		}
	}},
	sending("that cannot create its topic", func(s *session) []request {
		m := s.message("first").with("b", s.topic+"-new")
		return []request{m.with("c", "unknown"), m.with("c", s.topic), m.with("d", 0)}
	}),
	{"to a read-only topic", func(s *session) {
		s.broker.must(createTopic(s.topic, 2).with("perm", protocol.PermRead))
		s.broker.ask(s.message("hello"))
		s.consumeNow()
	}},
	{"to a read-only broker", func(s *session) {
		s.broker.must(createTopic(s.topic+"-order", 1).with("order", true))
		s.setReadOnly(s, true)
		defer s.setReadOnly(s, false)
		s.broker.ask(s.message("plain"))
		s.broker.ask(s.message("ordered").with("b", s.topic+"-order"))
		s.await("a read-only route", func() bool {
			return strings.Contains(string(s.nameServer.call(lookUp(s.topic)).Body), `"perm":4`)
		})
		s.route(s.topic)
	}},
}

var batches = []script{
	sending("of messages with their own properties", func(s *session) []request {
		return []request{s.message("before"), s.batch(entry("one", "TAGS", "A"), entry("two", "KEYS", "k"), entry("three"))}
	}),
	sending("with properties in its header", func(s *session) []request {
		return []request{s.batch(entry("one", "TAGS", "A"), entry("two")).with("i", encode("UNIQ_KEY", "all", "WAIT", "true", "TAGS", "B"))}
	}),
	sending("of entries with no properties or no body", func(s *session) []request {
		return []request{s.batch(string(protocol.AppendEntry(nil, 0, []byte("bare"), nil)), entry(""))}
	}),
	sending("that only its field marks as one, or only its code", func(s *session) []request {
		b := s.batch(entry("one"), entry("two"))
		return []request{b.withCode(protocol.SendMessageV2), longNames(protocol.SendMessage, b), b.with("m", false)}
	}),
	sending("with compressed entries", func(s *session) []request {
		return []request{s.batch(entry("one"), entry("two")).with("f", 0x301)}
	}),
	sending("whose entries ask to be held back", func(s *session) []request {
		return []request{s.batch(entry("one", "DELAY", "18"), entry("two", "TIMER_DELAY_SEC", "3600"), entry("three", "TRAN_MSG", "true"))}
	}),
	sending("whose header asks for a delay or a transaction", func(s *session) []request {
		b := s.batch(entry("one"), entry("two"))
		return []request{b.with("i", encode("DELAY", "3")), b.with("f", protocol.FlagPrepared), b.with("f", protocol.FlagCommit)}
	}),
	sending("to a retry topic", func(s *session) []request {
		return []request{s.batch(entry("one"), entry("two")).with("b", protocol.RetryPrefix+s.group)}
	}),
	sending("to a queue or a topic that does not exist", func(s *session) []request {
		b := s.batch(entry("one"), entry("two"))
		return []request{b.with("e", 2), b.with("b", s.topic+"-new").with("c", "unknown")}
	}),
	sending("that is empty", func(s *session) []request { return []request{s.batch()} }),
	sending("that is cut short", func(s *session) []request {
		return []request{s.batch(entry("one"), entry("two")[:10]), s.batch("not a batch, but long enough for one")}
	}),
	sending("over the size limit", func(s *session) []request {
		half := strings.Repeat("x", sizeLimit/2)
		return []request{s.batch(entry(half), entry(half)), s.batch(entry(half), entry(half), entry(half))}
	}),
}
