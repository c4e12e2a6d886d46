package conformance_test

import (
	"context"
	"fmt"
	"time"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

// A side is a nameserver with one broker, and the few things that are done differently to a real
// one and to a bundled one.
type side struct {
	nameServerAddr, brokerAddr string
	version                    broker.Version
	hasAccounts                bool

	// pass lets time go by.
	pass        func(time.Duration)
	setReadOnly func(s *session, readOnly bool)
	// stop shuts the broker down gracefully. It returns once ctx has ended and the clients have left.
	stop func(ctx context.Context)
}

func realSide(cluster *rocketmq.Cluster, version broker.Version, hasAccounts bool) side {
	const updateBrokerConfig = 25
	return side{
		nameServerAddr: cluster.NameServer().Addr(),
		brokerAddr:     cluster.Brokers()[0].Addr(),
		version:        version,
		hasAccounts:    hasAccounts,
		pass:           time.Sleep,
		setReadOnly: func(s *session, readOnly bool) {
			perm := protocol.PermRead | protocol.PermWrite
			if readOnly {
				perm = protocol.PermRead
			}
			s.broker.must(request{code: updateBrokerConfig, body: fmt.Sprint("brokerPermission=", perm)})
		},
		stop: func(ctx context.Context) {
			_ = cluster.Brokers()[0].Stop(ctx) // which is not given the time to finish
		},
	}
}

func bundledSide(cluster *embedded.Cluster, like side) side {
	// A real broker is set to check a transaction after 1 s, where the bundled one waits 6 s.
	const speedUp = 6
	b := cluster.Brokers()[0]
	return side{
		nameServerAddr: cluster.NameServers()[0],
		brokerAddr:     b.Addr(),
		version:        like.version,
		hasAccounts:    like.hasAccounts,
		pass:           func(d time.Duration) { cluster.Advance(speedUp * d) },
		setReadOnly:    func(_ *session, readOnly bool) { b.SetReadOnly(readOnly) },
		stop:           func(context.Context) { b.Stop() },
	}
}
