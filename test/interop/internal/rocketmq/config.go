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

// Config describes a cluster. Only Version is required.
type Config struct {
	Version Version
	// Brokers is the number of masters, named broker-a, broker-b and so on. The default is 2.
	Brokers int
	// Accounts, if any, make brokers demand credentials: the ACL of 4.9, or the auth of 5.x.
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
	// Accounts and enforced TLS.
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
	case c.Version != V5 && (c.Recall || c.GracefulShutdown || c.Proxy):
		return errors.New("recall, graceful shutdown and the proxy need RocketMQ 5.x")
	case c.Proxy && (len(c.Accounts) > 0 || c.TLS != nil && c.TLS.Enforce):
		return errors.New("the proxy runs without accounts and enforced TLS")
	}
	return nil
}
