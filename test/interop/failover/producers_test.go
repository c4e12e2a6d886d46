package failover_test

import (
	"context"
	"errors"
	"sync"
	"time"

	official "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	officialproducer "github.com/apache/rocketmq-client-go/v2/producer"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/child"
	"github.com/liftoff/liftoff/test/interop/internal/jvm"
	"github.com/liftoff/liftoff/test/interop/internal/peer"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

// A sendFunc starts one send, and passes its outcome to done. A sync send gets a goroutine or
// thread of its own, so that a slow one delays no other.
type sendFunc func(body string, async bool, done func(outcome))

// An outcome has an id and a broker only if it is liftoff's.
type outcome struct {
	id, broker string
	err        error
}

// The producers, liftoff's first. Each lasts until the end of the spec.
var producers = []struct {
	name  string
	start func(ctx context.Context, cluster *rocketmq.Cluster, topic string) sendFunc
}{
	{"liftoff", startLiftoff},
	{"official Go", startOfficialGo},
	{"official Java", startOfficialJava},
}

func startLiftoff(ctx context.Context, cluster *rocketmq.Cluster, topic string) sendFunc {
	p, err := producer.New(producer.WithNameServers(cluster.NameServers()...))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) error { return p.Close(ctx) }, NodeTimeout(time.Minute))
	return func(body string, async bool, done func(outcome)) {
		m := &producer.Message{Topic: topic, Body: []byte(body)}
		report := func(r producer.Result, err error) { done(outcome{r.ID, r.Queue.Broker, err}) }
		if !async {
			go func() { report(p.Send(ctx, m)) }()
		} else if err := p.SendAsync(ctx, m, report); err != nil {
			done(outcome{err: err})
		}
	}
}

func startOfficialGo(_ context.Context, cluster *rocketmq.Cluster, topic string) sendFunc {
	peer.SilenceGoClient()
	p, err := official.NewProducer(
		officialproducer.WithNsResolver(primitive.NewPassthroughResolver(cluster.NameServers())),
		officialproducer.WithInstanceName(topic+"@"+cluster.NameServer().Addr()), // or all would share one client
	)
	Expect(err).NotTo(HaveOccurred())
	Expect(p.Start()).To(Succeed())
	DeferCleanup(p.Shutdown)
	return func(body string, async bool, done func(outcome)) {
		ctx, m := context.Background(), primitive.NewMessage(topic, []byte(body))
		report := func(_ context.Context, r *primitive.SendResult, err error) {
			if err == nil && r.Status != primitive.SendOK {
				err = errors.New(r.String())
			}
			done(outcome{err: err})
		}
		if !async {
			go func() {
				r, err := p.SendSync(ctx, m)
				report(ctx, r, err)
			}()
		} else if err := p.SendAsync(ctx, report, m); err != nil {
			done(outcome{err: err})
		}
	}
}

// The lines of java/failover/Main.java.
type (
	javaRequest struct {
		Body  string `json:"body"`
		Async bool   `json:"async"`
	}
	javaOutcome struct{ Body, Error string }
)

// startOfficialJava starts the client of the cluster's own version.
func startOfficialJava(ctx context.Context, cluster *rocketmq.Cluster, topic string) sendFunc {
	cmd, err := jvm.Program{
		Version: cluster.Version(), Main: "failover.Main", Home: GinkgoT().TempDir(),
		Args: []string{cluster.NameServer().Addr(), topic},
	}.Command(ctx)
	Expect(err).NotTo(HaveOccurred())
	cmd.Stderr = GinkgoWriter
	dialog, err := child.StartDialog[javaRequest, javaOutcome](cmd)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(dialog.Close)

	var callbacks sync.Map // by body
	go func() {
		for line, err := dialog.Receive(); err == nil; line, err = dialog.Receive() {
			var o outcome
			if line.Error != "" {
				o.err = errors.New(line.Error)
			}
			if done, ok := callbacks.LoadAndDelete(line.Body); ok {
				done.(func(outcome))(o)
			}
		}
	}()
	return func(body string, async bool, done func(outcome)) {
		callbacks.Store(body, done)
		if err := dialog.Send(javaRequest{body, async}); err != nil {
			done(outcome{err: err})
		}
	}
}
