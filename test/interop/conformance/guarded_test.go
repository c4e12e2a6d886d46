package conformance_test

import (
	"context"
	"regexp"
	"sync"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

// Each account has one right, on every topic, and this secret.
const (
	publisher  = "publisher"
	subscriber = "subscriber"
	secret     = "their-secret"
)

func realAccounts() []rocketmq.Account {
	return []rocketmq.Account{
		{AccessKey: publisher, SecretKey: secret, OtherTopics: rocketmq.Publish},
		{AccessKey: subscriber, SecretKey: secret, OtherTopics: rocketmq.Subscribe},
	}
}

func bundledAccounts() []broker.Option {
	return []broker.Option{
		broker.WithAccount(broker.Account{AccessKey: rocketmq.AdminAccessKey, SecretKey: rocketmq.AdminSecretKey, Admin: true}),
		broker.WithAccount(broker.Account{AccessKey: publisher, SecretKey: secret, Default: broker.Publish}),
		broker.WithAccount(broker.Account{AccessKey: subscriber, SecretKey: secret, Default: broker.Subscribe}),
	}
}

// denials matches the words by which a client tells a refusal of its credentials from any other.
var denials = regexp.MustCompile(`AclException|username cannot be|is not found|check signature failed|has no permission`)

// as returns a script in which a user makes a request of each kind.
func as(name, accessKey, secret, token string) script {
	return script{name, func(s *session) {
		half := s.broker.must(s.half("paid"))
		user := s.dial(s.brokerAddr)
		user.accessKey, user.secret, user.token = accessKey, secret, token
		for _, r := range []request{
			s.pull(0), s.onQueue(protocol.QueryConsumerOffset), s.onQueue(protocol.UpdateConsumerOffset).with("commitOffset", 0),
			s.onQueue(protocol.GetMaxOffset), s.onQueue(protocol.GetMinOffset), s.onQueue(protocol.SearchOffset).with("timestamp", bornAt),
			s.producerHeartbeat("p"), s.consumerHeartbeat("c", "*", 1),
			s.message("short"), longNames(protocol.SendMessage, s.message("long")), s.batch(entry("one")),
			s.batch(entry("two")).withCode(protocol.SendMessageV2), s.decision(protocol.FlagCommit, half), s.recall("junk"),
			createTopic(s.topic+"-new", 1), request{code: protocol.DeleteTopicInBroker}.with("topic", s.topic+"-new"),
		} {
			s.note("  the remark says %q", denials.FindString(user.ask(r).Remark))
		}
		s.consumeNow()
	}}
}

var guarded = []script{
	as("that is not signed", "", "", ""),
	as("of a stranger", "stranger", secret, ""),
	as("with the wrong secret", publisher, "mistyped-secret", ""),
	as("of a publisher", publisher, secret, ""),
	as("of a publisher with a security token", publisher, secret, "token"),
	as("of a subscriber", subscriber, secret, ""),
	{"of an admin tool without an admin's rights", func(s *session) {
		position := positionOf(s.store(s.message("one")))
		s.index()
		s.saveOffsets(0, 0)
		for _, accessKey := range []string{publisher, subscriber} {
			user := s.dial(s.brokerAddr)
			user.accessKey, user.secret = accessKey, secret
			for _, r := range []request{
				s.query("id-one"), s.onQueue(protocol.ViewMessage).with("offset", position), s.onQueue(protocol.GetTopicStatus),
				s.groupConfig(""), s.reset(0),
			} {
				response := user.call(r)
				s.note("%d by %s: %s %q", r.code, accessKey, protocol.ResultName(response.Code), denials.FindString(response.Remark))
			}
		}
	}},
	// Here, where no other script needs the timer that this one may jam.
	sending("for a batch with a timer in its header", func(s *session) []request {
		return each([]string{"soon", "3600"}, func(seconds string) request {
			return s.batch(entry("one"), entry("two")).with("i", encode("TIMER_DELAY_SEC", seconds))
		})
	}),
	{"for a topic that does not exist", func(s *session) {
		s.nameServer.ask(lookUp(protocol.DefaultTopic))
		s.broker.ask(s.message("first").with("b", s.topic+"-new"))
	}},
}

var shutdown = []script{
	{"to old and new clients", func(s *session) {
		old := s.dialAs(s.brokerAddr, 317)
		old.must(s.onQueue(protocol.GetMaxOffset))
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		var stopping sync.WaitGroup
		stopping.Go(func() { s.stop(ctx) })
		s.await("a refusal", func() bool { return s.broker.call(s.onQueue(protocol.GetMaxOffset)).Code != protocol.Success })
		s.broker.ask(s.message("new"))
		old.ask(s.message("old"))
		s.broker.close()
		old.close()
		cancel()
		stopping.Wait()
	}},
}
