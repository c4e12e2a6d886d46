package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/child"
	"github.com/liftoff/liftoff/test/interop/internal/jvm"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
	"github.com/liftoff/liftoff/test/interop/internal/sink"
)

type serverKind int

const (
	promptSink serverKind = iota + 1
	lateSink
	tlsSink
	realBroker
	bundledBroker
)

const (
	lateness = 2 * time.Millisecond
	// mainTopic is the only one that the brokers have. A sink has any.
	mainTopic = "bench"
	// confirmTimeout is how long a server's offsets may lag behind its acknowledgements.
	confirmTimeout = time.Minute
)

// A server runs in other processes than the contenders.
type server struct {
	admin   admin.Client
	certPEM []byte
	close   func() error
}

func startServer(ctx context.Context, kind serverKind, version rocketmq.Version) (*server, error) {
	switch kind {
	case realBroker:
		return startReal(ctx, version)
	case bundledBroker:
		return startChildServer(bundledRole, mainTopic)
	case lateSink:
		return startChildServer(sinkRole, sink.Config{Delay: lateness})
	case tlsSink:
		return startTLSSink()
	default:
		return startChildServer(sinkRole, sink.Config{})
	}
}

func startChildServer[Config any](role string, config Config) (*server, error) {
	cmd, err := inRole(role)
	if err != nil {
		return nil, err
	}
	dialog, err := child.StartDialog[Config, string](cmd)
	if err != nil {
		return nil, err
	}
	s := &server{close: func() error { dialog.Close(); return nil }}
	if err = dialog.Send(config); err == nil {
		s.admin.NameServer, err = dialog.Receive()
	}
	if err != nil {
		dialog.Close()
		return nil, err
	}
	return s, nil
}

func startTLSSink() (*server, error) {
	identity, err := rocketmq.SelfSigned()
	if err != nil {
		return nil, err
	}
	client, err := identity.ClientConfig()
	if err != nil {
		return nil, err
	}
	s, err := startChildServer(sinkRole, sink.Config{CertPEM: identity.CertPEM, KeyPEM: identity.KeyPEM})
	if err != nil {
		return nil, err
	}
	s.admin.TLS, s.certPEM = client, identity.CertPEM
	return s, nil
}

func startReal(ctx context.Context, version rocketmq.Version) (*server, error) {
	cluster, err := rocketmq.Start(ctx, rocketmq.Config{
		Version: version, Brokers: 1, BrokerTuning: jvm.FullSpeed(),
		// RocketMQ's own file sizes, which the harness shrinks for specs.
		BrokerSettings: map[string]string{
			"mappedFileSizeCommitLog":    strconv.Itoa(1 << 30),
			"mappedFileSizeConsumeQueue": "6000000",
			"maxHashSlotNum":             "5000000",
			"maxIndexNum":                "20000000",
		},
	})
	if err != nil {
		return nil, err
	}
	if err := cluster.CreateTopic(ctx, mainTopic, sink.Queues); err != nil {
		cluster.Close()
		return nil, err
	}
	return &server{admin: cluster.Admin(), close: cluster.Close}, nil
}

// count returns how many messages the offsets of topics show.
func (s *server) count(ctx context.Context, topics []string) (sum int64, err error) {
	for _, topic := range topics {
		n, err := s.admin.Count(ctx, topic)
		if err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}

// confirm waits until the offsets of topics show want messages. That also lets a real broker
// finish indexing one contender's messages before the next has its turn.
func (s *server) confirm(ctx context.Context, topics []string, want int64, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		got, err := s.count(ctx, topics)
		if err != nil || got >= want {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the server lacks %d messages that were counted as sent", want-got)
		}
	}
}
