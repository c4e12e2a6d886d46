package embedded

import (
	"fmt"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/nameserver"
)

// Option configures a cluster. Of two that set the same thing, the later wins.
type Option struct {
	apply func(*config)
}

type config struct {
	brokers, nameServers int
	topics               map[string]int // queues by name
	network              *Network       // nil for the system's
	tls, mutualTLS       bool
	brokerOptions        []broker.Option
	nameServerOptions    []nameserver.Option
}

// WithBrokers sets how many brokers start, named "broker-a", "broker-b" and so
// on. The default is 1. With 0, [Cluster.AddBroker] gives each its own options.
func WithBrokers(n int) Option { return Option{func(c *config) { c.brokers = n }} }

// WithNameServers sets how many nameservers start. The default is 1.
func WithNameServers(n int) Option { return Option{func(c *config) { c.nameServers = n }} }

// WithTopic adds a topic with a number of queues on each broker. Other topics
// are created by their first send, unless [broker.WithoutTopicCreation] is given.
func WithTopic(name string, queues int) Option {
	return Option{func(c *config) { c.topics[name] = queues }}
}

// WithNetwork puts the cluster on a network in memory, where it opens no socket
// and can run in virtual time. The default, and what nil means, is loopback TCP.
func WithNetwork(network *Network) Option { return Option{func(c *config) { c.network = network }} }

// WithTLS makes every server demand TLS, with a certificate for loopback that is
// made on the spot. Clients trust it through [Cluster.TLSConfig].
func WithTLS() Option { return Option{func(c *config) { c.tls, c.mutualTLS = true, false }} }

// WithMutualTLS is like [WithTLS], and also demands the client certificate that
// [Cluster.TLSConfig] then holds.
func WithMutualTLS() Option { return Option{func(c *config) { c.tls, c.mutualTLS = true, true }} }

// WithBrokerOptions adds options for every broker, such as [broker.WithVersion]
// or [broker.WithAccount].
func WithBrokerOptions(options ...broker.Option) Option {
	return Option{func(c *config) { c.brokerOptions = append(c.brokerOptions, options...) }}
}

// WithNameServerOptions adds options for every nameserver.
func WithNameServerOptions(options ...nameserver.Option) Option {
	return Option{func(c *config) { c.nameServerOptions = append(c.nameServerOptions, options...) }}
}

func newConfig(options []Option) (config, error) {
	c := config{brokers: 1, nameServers: 1, topics: make(map[string]int)}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&c)
		}
	}
	switch {
	case c.brokers < 0:
		return c, fmt.Errorf("WithBrokers(%d): want 0 or more", c.brokers)
	case c.nameServers < 1:
		return c, fmt.Errorf("WithNameServers(%d): want at least 1", c.nameServers)
	}
	return c, nil
}
