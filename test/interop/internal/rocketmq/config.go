package rocketmq

import (
	"errors"

	"github.com/liftoff/liftoff/test/interop/internal/jvm"
)

// A Version is a line of RocketMQ releases.
type Version = jvm.Version

// The versions that can be started.
const (
	V4 = jvm.V4
	V5 = jvm.V5
)

// Replication is the way in which broker-a keeps copies of its messages.
type Replication int

// The kinds of replication. Both need V5.
const (
	// DLedger makes broker-a three nodes that elect their leader.
	DLedger Replication = iota + 1
	// ActingSlave gives broker-a a slave, which acts for the master while that is gone.
	ActingSlave
)

// Config describes a cluster. Only Version is required.
type Config struct {
	Version Version
	// Brokers is the number of masters, named broker-a, broker-b and so on. The default is 2.
	Brokers int
	// Replication gives broker-a more servers. The default is none.
	Replication Replication
	// Zones puts each broker in a zone of its own, which has the broker's name. It needs V5.
	Zones bool
	// DefaultBusySettings leaves brokers to refuse a send that has waited 200 ms, and all sends
	// while a write takes over 1 s.
	DefaultBusySettings bool
	// Accounts, if any, make brokers and the proxy demand credentials: the ACL of 4.9, or the auth of 5.x.
	Accounts []Account
	// TLS gives the nameserver and the brokers a certificate.
	TLS *TLS
	// Trace creates the topic RMQ_SYS_TRACE_TOPIC.
	Trace bool
	// Recall lets producers recall timed messages. It needs V5.
	Recall bool
	// FastTransactionChecks makes brokers ask about an open transaction after about a second,
	// and every second from then on.
	FastTransactionChecks bool
	// GracefulShutdown makes a broker that is stopped answer GO_AWAY for five seconds. It needs V5.
	GracefulShutdown bool
	// Proxy starts a proxy in front of the brokers. It needs V5, speaks no TLS, and excludes
	// enforced TLS.
	Proxy bool
	// BrokerSettings are lines of broker.conf. They override all others.
	BrokerSettings map[string]string
	// BrokerTuning replaces the brokers' heap and compiler flags, [jvm.QuickStart] by default.
	BrokerTuning []string
}

func (c Config) validate() error {
	switch {
	case c.Brokers < 1 || c.Brokers > 26:
		return errors.New("a cluster has 1 to 26 brokers")
	case c.Version != V5 && (c.Recall || c.GracefulShutdown || c.Proxy || c.Zones || c.Replication != 0):
		return errors.New("recall, graceful shutdown, the proxy, zones and replication need RocketMQ 5.x")
	case c.Proxy && c.TLS != nil && c.TLS.Enforce:
		return errors.New("the proxy runs without enforced TLS")
	}
	return nil
}
