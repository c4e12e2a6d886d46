package producer

import (
	"cmp"
	"errors"
)

// Readiness says what is known to keep a topic's messages from being stored. A field
// is nil if nothing is.
type Readiness struct {
	_ [0]func() // not comparable, so that it can grow

	// Free is about messages that may go to any queue, and so need one broker.
	Free error
	// Keyed is about messages with a sharding key, which need every broker that holds
	// keys, including one that keeps them for [WithKeyGrace].
	Keyed error
}

// Readiness answers a readiness probe at once, from what the producer already knows.
// A broker counts against a topic while it is [route.Unavailable]. Nameservers count
// only until the topic's route is known, so a topic is not ready at first, unless
// [Producer.Ping] has been called for it. After Close both fields are [ErrClosed].
//
// It counts as a use of the topic. So in the background the route is looked up and
// its brokers are connected to, and an idle producer learns of their loss and return.
func (p *Producer) Readiness(topic string) Readiness {
	if err := p.config.validateTopic(topic); err != nil {
		return Readiness{Free: err, Keyed: err}
	}
	free, keyed := p.engine.Obstacles(topic)
	if errors.Is(free, ErrNoNameServer) { // The route is not known, and an earlier look-up may say why.
		free = cmp.Or(p.cluster.Routes.LastError(topic), free)
		keyed = free
	}
	return Readiness{Free: free, Keyed: keyed}
}
