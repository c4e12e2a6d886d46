package conformance_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
)

func (s *session) unregistration(clientID string) request {
	return request{code: protocol.UnregisterClient, fields: fields{"clientID": clientID, "consumerGroup": s.group}}
}

func (s *session) clientConfig(kind, expression string) request {
	return request{code: protocol.CheckClientConfig, body: fmt.Sprintf(
		`{"clientId":"c","group":%q,"subscriptionData":{"topic":%q,"subString":%q,"expressionType":%q}}`, s.group, s.topic, expression, kind)}
}

var registrations = []script{
	{"as a producer", func(s *session) {
		s.broker.ask(s.producerHeartbeat("p"))
		s.broker.ask(s.onQueue(protocol.GetConsumerList))
		s.broker.ask(s.unregistration("p").with("consumerGroup", "").with("producerGroup", s.group))
		s.broker.ask(s.unregistration("stranger"))
	}},
	{"as a consumer, whose group grows and shrinks", func(s *session) {
		s.broker.ask(s.consumerHeartbeat("first", "*", 1))
		s.broker.hear()
		s.broker.ask(s.onQueue(protocol.GetConsumerList))
		s.route(protocol.RetryPrefix + s.group)

		for _, leave := range []func(*link){func(l *link) { l.ask(s.unregistration("second")) }, func(l *link) { l.close() }} {
			second := s.dial(s.brokerAddr)
			second.ask(s.consumerHeartbeat("second", "*", 1))
			s.broker.hear()
			members, _ := dig(s.broker.must(s.onQueue(protocol.GetConsumerList)).Body, "consumerIdList").([]any)
			s.note("%d members", len(members))
			leave(second)
			s.broker.hear()
			s.broker.ask(s.onQueue(protocol.GetConsumerList))
		}
	}},
	{"that is malformed", func(s *session) {
		for _, body := range []string{"", "junk", "{}"} {
			s.broker.ask(request{code: protocol.Heartbeat, body: body})
		}
		s.broker.ask(request{code: protocol.GetConsumerList})
	}},
	{"with a filter to check", func(s *session) {
		s.broker.ask(s.clientConfig("TAG", "A || B"))
		s.broker.ask(s.clientConfig("SQL92", "a > 1"))
	}},
}

func (s *session) storeTags(tags ...string) {
	s.store(each(tags, func(tag string) request { return s.message("tag-"+tag, "TAGS", tag) })...)
}

func (s *session) heldPull(offset int, d time.Duration) request {
	return s.pull(offset).with("sysFlag", protocol.PullFlagSubscription|protocol.PullFlagSuspend).with("suspendTimeoutMillis", d.Milliseconds())
}

var pulls = []script{
	{"of an empty queue", func(s *session) {
		for _, offset := range []int{0, 5, -1} {
			s.broker.ask(s.pull(offset))
		}
	}},
	{"from each offset in and around a queue", func(s *session) {
		s.storeTags("A", "B")
		for _, offset := range []int{0, 1, 2, 3, 100, -1} {
			s.broker.ask(s.pull(offset))
		}
	}},
	{"by the lite pull consumer of 5.x", func(s *session) {
		s.storeTags("A")
		s.broker.ask(s.pull(0).withCode(protocol.LitePullMessage))
	}},
	{"of more or fewer messages than an answer holds", func(s *session) {
		s.storeTags(strings.Split(strings.Repeat("A", 40), "")...)
		for _, count := range []int{1, 3, 100} {
			s.broker.ask(s.pull(0).with("maxMsgNums", count))
		}
	}},
	{"of more bytes than an answer holds", func(s *session) {
		large := s.message("large").withBody(strings.Repeat("x", 100<<10))
		s.store(large, large, large, large)
		s.broker.ask(s.pull(0))
		s.broker.ask(s.pull(0).with("maxMsgBytes", 1))
	}},
	{"with its own filter", func(s *session) {
		s.storeTags("A", "B", "", "C", "B")
		for _, expression := range []string{"A", "B || C", " A||C ", "Z", "", "||", " || "} {
			s.broker.ask(s.pull(0).with("subscription", expression))
		}
		s.broker.ask(s.pull(0).with("subscription", "B").with("maxMsgNums", 1))
		s.broker.ask(s.pull(0).with("expressionType", ""))
	}},
	{"with its group's filter", func(s *session) {
		s.storeTags("A", "B")
		pull := s.pull(0).with("sysFlag", 0).with("subVersion", 5)
		s.broker.ask(pull)
		for _, heartbeat := range []request{s.consumerHeartbeat("c", "A", 4), s.consumerHeartbeat("c", "B", 5), s.consumerHeartbeat("c", "A", 3)} {
			s.broker.must(heartbeat)
			s.broker.ask(pull)
		}
		s.broker.ask(pull.with("topic", "broker-a"))
	}},
	{"that is held until a message matches", func(s *session) {
		finish := s.broker.begin(s.heldPull(0, time.Minute).with("subscription", "B"))
		s.pass(silence)
		s.storeTags("A")
		s.storeTags("B")
		finish()
	}},
	{"that is held until its time is up", func(s *session) { s.broker.ask(s.heldPull(0, 100*time.Millisecond)) }},
	{"that saves an offset", func(s *session) {
		s.storeTags("A", "B")
		s.broker.ask(s.pull(2).with("sysFlag", protocol.PullFlagSubscription|protocol.PullFlagCommit).with("commitOffset", 1))
		s.broker.ask(s.onQueue(protocol.QueryConsumerOffset))
	}},
	{"of what does not exist, or may not be read", func(s *session) {
		s.broker.ask(s.pull(0).with("topic", "unknown"))
		s.broker.ask(s.pull(0).with("queueId", 2))
		s.broker.ask(s.pull(0).with("queueId", -1))
		s.broker.ask(s.pull(0).with("queueOffset", ""))
		s.broker.must(createTopic(s.topic, 2).with("perm", protocol.PermWrite))
		s.broker.ask(s.pull(0))
	}},
}

var offsets = []script{
	{"that a group saves", func(s *session) {
		query, update := s.onQueue(protocol.QueryConsumerOffset), s.onQueue(protocol.UpdateConsumerOffset)
		s.storeTags("A", "B")
		s.broker.ask(update.with("commitOffset", 1))
		s.broker.must(s.pull(0)) // which creates the group
		for _, offset := range []int{2, 1, 100, -1} {
			s.broker.ask(update.with("commitOffset", offset))
			s.broker.ask(query)
		}
		s.broker.ask(update)
		s.broker.ask(update.with("commitOffset", 1).with("topic", "unknown"))
	}},
	{"that a group has not saved", func(s *session) {
		query := s.onQueue(protocol.QueryConsumerOffset)
		s.broker.ask(query)
		s.storeTags("A")
		s.broker.ask(query)
		s.broker.ask(query.with("setZeroIfNotFound", false))
		s.broker.ask(query.with("topic", s.topic+"-unknown"))
	}},
	{"at the ends of a queue", func(s *session) {
		s.storeTags("A", "B")
		for _, code := range []int{protocol.GetMinOffset, protocol.GetMaxOffset} {
			r := s.onQueue(code)
			for _, r := range []request{r, r.with("queueId", 1), r.with("queueId", 9), r.with("topic", "unknown"), r.with("queueId", "")} {
				s.broker.ask(r)
			}
		}
	}},
	{"at a time", func(s *session) {
		search := s.onQueue(protocol.SearchOffset)
		s.broker.ask(search.with("timestamp", bornAt))
		for _, tag := range []string{"A", "B", "C"} {
			s.storeTags(tag)
			s.pass(20 * time.Millisecond)
		}
		records := recordsOf(s.broker.must(s.pull(0)).Body)
		first, middle, last := records[0].StoredAt, records[1].StoredAt, records[2].StoredAt
		for _, at := range []int64{first - 1000, first, middle - 1, middle, middle + 1, last, last + 1000} {
			s.broker.ask(search.with("timestamp", at))
			s.broker.ask(search.with("timestamp", at).with("boundaryType", "UPPER"))
		}
	}},
}

func (s *session) lock(code int, group, clientID string, queue int) request {
	return request{code: code, body: fmt.Sprintf(
		`{"consumerGroup":%q,"clientId":%q,"mqSet":[{"topic":%q,"brokerName":"broker-a","queueId":%d}]}`, group, clientID, s.topic, queue)}
}

var locks = []script{
	{"that clients compete for", func(s *session) {
		const lock, unlock = protocol.LockQueues, protocol.UnlockQueues
		for _, r := range []request{
			s.lock(lock, s.group, "owner", 0), s.lock(lock, s.group, "owner", 0), s.lock(lock, s.group, "rival", 0),
			s.lock(lock, s.group, "rival", 1), s.lock(lock, s.group+"-other", "rival", 0), s.lock(lock, s.group, "rival", 99),
			s.lock(unlock, s.group, "rival", 0), s.lock(lock, s.group, "rival", 0),
			s.lock(unlock, s.group, "owner", 0), s.lock(lock, s.group, "rival", 0),
			{code: lock, body: "junk"},
			{code: unlock},
		} {
			s.broker.ask(r)
		}
	}},
}

func (s *session) sendBack(position int64, level int) request {
	return request{code: protocol.SendMessageBack, fields: fields{
		"group": s.group, "offset": fmt.Sprint(position), "delayLevel": fmt.Sprint(level), "maxReconsumeTimes": "1",
		"originTopic": s.topic, "originMsgId": "id", "unitMode": "false",
	}}
}

var sendBacks = []script{
	{"until it is a dead letter", func(s *session) {
		retries, deadLetters := protocol.RetryPrefix+s.group, protocol.DeadLetterPrefix+s.group
		s.broker.ask(s.sendBack(positionOf(s.store(s.message("hard", "TAGS", "A", "WAIT", "true").with("h", 7))), 1))
		s.consume(retries, 1)
		retry := recordsOf(s.broker.must(s.pull(0).with("topic", retries)).Body)[0]
		s.broker.ask(s.sendBack(retry.CommitLogOffset, 1))
		s.route(deadLetters)
		s.consume(deadLetters, 1)
	}},
	{"straight to the dead letters", func(s *session) {
		s.broker.ask(s.sendBack(positionOf(s.store(s.message("hopeless"))), -1))
		s.consume(protocol.DeadLetterPrefix+s.group, 1)
		s.route(protocol.RetryPrefix + s.group)
	}},
	{"that was part of a transaction", func(s *session) {
		s.broker.must(s.decision(protocol.FlagCommit, s.broker.must(s.half("paid"))))
		s.awaitCount(s.topic, 1)
		s.broker.ask(s.sendBack(recordsOf(s.broker.must(s.pull(0)).Body)[0].CommitLogOffset, 1))
		s.consume(protocol.RetryPrefix+s.group, 1)
	}},
	{"that the broker does not have", func(s *session) {
		s.broker.ask(s.sendBack(1<<40, 1))
		s.broker.ask(s.sendBack(0, 1).with("offset", ""))
	}},
	{"as a send to the retry topic", func(s *session) {
		retry := func(count int) request {
			return s.message(fmt.Sprint("try", count)).with("b", protocol.RetryPrefix+s.group).with("j", count).with("l", 2)
		}
		for count := range 4 {
			s.broker.ask(retry(count))
		}
		s.broker.must(s.lock(protocol.LockQueues, s.group, "owner", 0))
		s.broker.ask(retry(0))
		s.store(s.message("last"))
		s.consume(protocol.RetryPrefix+s.group, 1)
		s.consume(protocol.DeadLetterPrefix+s.group, 1)
	}},
}
