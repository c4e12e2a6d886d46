// Package sending_test sends with liftoff's producer to real Apache RocketMQ, and reads the
// result with the official clients. It fails, and never skips, if the servers cannot start.
package sending_test

import (
	"context"
	"errors"
	"io"
	"strconv"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

func TestSending(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Sending to real RocketMQ", Label("interop"))
}

// These bound nodes and not specs, so that the start of a cluster does not count against the spec
// that needs it first.
const (
	patience = NodeTimeout(2 * time.Minute)
	// startPatience allows for Maven's first download.
	startPatience = NodeTimeout(10 * time.Minute)
)

// The accounts of the guarded clusters.
var (
	checkout = rocketmq.Account{
		AccessKey: "checkout", SecretKey: "checkout-secret",
		Topics: map[string]rocketmq.Right{"payroll": rocketmq.Deny},
	}
	auditor = rocketmq.Account{AccessKey: "auditor", SecretKey: "auditor-secret", OtherTopics: rocketmq.Subscribe}
)

// guardedMaxMessageSize is far below the size of a full automatic batch.
const guardedMaxMessageSize = 64 << 10

var identity = sync.OnceValues(rocketmq.SelfSigned)

// A setup is one of the four clusters that all specs share.
type setup struct {
	version rocketmq.Version
	// An open cluster has two brokers with every feature on, and on 5.x a proxy. It serves plain
	// clients, and TLS clients that have a certificate.
	// A guarded one has one broker, demands credentials and TLS, and creates no topics.
	guarded bool
}

func (s setup) start(ctx context.Context) (*rocketmq.Cluster, error) {
	shared, err := identity()
	if err != nil {
		return nil, err
	}
	tls := *shared
	config := rocketmq.Config{Version: s.version, TLS: &tls, Trace: true, FastTransactionChecks: true}
	if s.guarded {
		tls.Enforce = true
		config.Brokers = 1
		config.Accounts = []rocketmq.Account{checkout, auditor}
		config.BrokerSettings = map[string]string{
			"autoCreateTopicEnable": "false",
			"maxMessageSize":        strconv.Itoa(guardedMaxMessageSize),
		}
	} else {
		tls.ClientCAPEM = tls.CertPEM
		is5 := s.version == rocketmq.V5
		config.Recall, config.GracefulShutdown, config.Proxy = is5, is5, is5
	}
	return rocketmq.Start(ctx, config)
}

// A pool starts each of its members when a spec first needs it, so that a focused run is short.
type pool[K comparable, V io.Closer] struct {
	started map[K]V
	failed  map[K]error
}

func (p *pool[K, V]) get(key K, start func() (V, error)) V {
	GinkgoHelper()
	if p.started == nil {
		p.started, p.failed = map[K]V{}, map[K]error{}
	}
	if _, ok := p.started[key]; !ok && p.failed[key] == nil {
		if member, err := start(); err != nil {
			p.failed[key] = err
		} else {
			p.started[key] = member
		}
	}
	Expect(p.failed[key]).NotTo(HaveOccurred())
	return p.started[key]
}

func (p *pool[K, V]) close() (err error) {
	for _, member := range p.started {
		err = errors.Join(err, member.Close())
	}
	return err
}

var (
	clusters pool[setup, *rocketmq.Cluster]
	clients  pool[peer.Kind, peer.Client]
)

var _ = AfterSuite(func() {
	Expect(errors.Join(clients.close(), clusters.close())).To(Succeed())
})

func official(ctx context.Context, kind peer.Kind) peer.Client {
	GinkgoHelper()
	return clients.get(kind, func() (peer.Client, error) { return peer.Start(ctx, kind) })
}
