package features_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/nameserver"
	"github.com/liftoff/liftoff/producer"
)

var (
	shop    = producer.Credentials{AccessKey: "shop", SecretKey: "s3cr3t-of-shop"}
	auditor = producer.Credentials{AccessKey: "auditor", SecretKey: "s3cr3t-of-auditor"}

	// accounts lets shop publish, and auditor only subscribe.
	accounts = embedded.WithBrokerOptions(
		broker.WithAccount(broker.Account{AccessKey: shop.AccessKey, SecretKey: shop.SecretKey, Default: broker.Publish}),
		broker.WithAccount(broker.Account{AccessKey: auditor.AccessKey, SecretKey: auditor.SecretKey, Default: broker.Subscribe}),
	)
)

func many(n int) []*producer.Message { return orders(slices.Repeat([]string{"a"}, n)...) }

var _ = DescribeTableSubtree("Credentials", func(v broker.Version) {
	var cluster *embedded.Cluster
	BeforeEach(func() { cluster = startCluster(version(v), accounts, embedded.WithBrokers(2)) })
	sends := func() (n int) {
		for _, b := range cluster.Brokers() {
			n += b.RequestCount(broker.Sends)
		}
		return n
	}

	It("sign every kind of send, with a token and a namespace too", func(ctx SpecContext) {
		temporary := shop
		temporary.Token = "t0k3n"
		p := newProducer(cluster, producer.WithCredentials(temporary), producer.WithNamespaceV2("blue"))
		Expect(p.Ping(ctx, "orders")).To(Succeed())
		send(ctx, p, with(order(strings.Repeat("a", 8000)), func(m *producer.Message) { m.Tag = "已付" }))
		Expect(p.SendOneway(ctx, order("a"))).To(Succeed())
		Expect(p.SendBatch(ctx, many(2))).To(HaveLen(2))
		Expect(p.SendInTransaction(ctx, order("a"), deciding(producer.Commit))).To(HaveField("Confirmed", true))
		Expect(sendTogether(ctx, cluster, p, many(100))).To(HaveEach(Succeed()))
		Expect(cluster.WaitMessages(ctx, "orders", 105)).To(HaveLen(105))
	}, inTime)

	It("sign a retry afresh for the next broker", func(ctx SpecContext) {
		for _, b := range cluster.Brokers() {
			b.Inject(broker.Answer(broker.SystemBusy).Times(1))
		}
		Expect(send(ctx, newProducer(cluster, producer.WithCredentials(shop)), order("a")).Attempts).To(BeNumerically(">", 1))
	}, inTime)

	DescribeTable("end a send after one attempt",
		func(ctx SpecContext, option producer.Option) {
			_, err := newProducer(cluster, option).Send(ctx, order("a"))
			Expect(err).To(MatchError(producer.ErrUnauthorized))
			Expect(producer.MaybeDelivered(err)).To(BeFalse())
			Expect(producer.Retryable(err)).To(BeFalse())
			Expect(sends()).To(Equal(1))
		},
		Entry("when there are none", inTime, producer.Option{}),
		Entry("when the key is unknown", inTime, producer.WithCredentials(producer.Credentials{AccessKey: "nobody", SecretKey: "x"})),
		Entry("when the secret is wrong", inTime, producer.WithCredentials(producer.Credentials{AccessKey: "shop", SecretKey: "x"})),
		Entry("when they lack the right", inTime, producer.WithCredentials(auditor)),
	)

	It("that lack the right get no message through in a batch", func(ctx SpecContext) {
		p := newProducer(cluster, producer.WithCredentials(auditor))
		messages := many(200)
		for _, m := range messages {
			m.Keys = []string{"k"} // Without keys, they would go alone until one was stored.
		}
		Expect(sendTogether(ctx, cluster, p, messages)).To(HaveEach(MatchError(producer.ErrUnauthorized)))
		Expect(sends()).To(BeNumerically("<", 200))
		Expect(errorOf(p.SendBatch(ctx, many(2)))).To(MatchError(producer.ErrUnauthorized))
		Expect(cluster.Messages("orders")).To(BeEmpty())
	}, inTime)

	It("rotate from one send to the next", func(ctx SpecContext) {
		var current atomic.Pointer[producer.Credentials]
		current.Store(&auditor)
		p := newProducer(cluster, producer.WithCredentialsProvider(func() (producer.Credentials, error) { return *current.Load(), nil }))
		Expect(errorOf(p.Send(ctx, order("a")))).To(MatchError(producer.ErrUnauthorized))
		current.Store(&shop)
		send(ctx, p, order("b"))
	}, inTime)

	It("appear in no error, log or printed value", func(ctx SpecContext) {
		wrong := producer.Credentials{AccessKey: "shop", SecretKey: "s3cr3t-outdated", Token: "s3cr3t-token"}
		logger, logged := logtest.NewNullLogger()
		logger.SetLevel(logrus.TraceLevel)
		option := producer.WithCredentials(wrong)
		p := newProducer(cluster, option, producer.WithLogger(logger))
		_, err := p.Send(ctx, order("a"))
		Expect(err).To(MatchError(producer.ErrUnauthorized))
		Expect(p.Close(ctx)).To(Succeed())

		values := []any{wrong, &wrong, struct{ C producer.Credentials }{wrong}, option, p, p.Stats(), err}
		Expect(logged.AllEntries()).NotTo(BeEmpty())
		for _, entry := range logged.AllEntries() {
			values = append(values, entry.Message, entry.Data)
		}
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
			for _, value := range values {
				Expect(fmt.Sprintf(verb, value)).NotTo(ContainSubstring("s3cr3t"))
			}
		}
	}, inTime)
}, bothVersions)

var _ = Describe("Credentials", func() {
	DescribeTable("that a provider cannot give fail the send unsent",
		func(ctx SpecContext, given producer.Credentials, failure error, phrase string) {
			cluster := startCluster(accounts)
			p := newProducer(cluster, producer.WithCredentialsProvider(func() (producer.Credentials, error) { return given, failure }))
			_, err := p.Send(ctx, order("a"))
			Expect(err).To(MatchError(And(ContainSubstring(phrase), Not(ContainSubstring("s3cr3t")))))
			Expect(producer.MaybeDelivered(err)).To(BeFalse())
			Expect(cluster.Broker("broker-a").RequestCount(broker.Sends)).To(BeZero())
		},
		Entry("with its error", inTime, shop, errors.New("the vault is sealed"), "getting credentials: the vault is sealed"),
		Entry("when they are empty", inTime, producer.Credentials{}, nil, "AccessKey"),
		Entry("when a file's line end came with them", inTime, producer.Credentials{AccessKey: "shop", SecretKey: "s3cr3t\n"}, nil, "SecretKey starts or ends with white space"),
	)

	It("that a proxy refuses at the look-up end the send at once", func(ctx SpecContext) {
		cluster := startCluster()
		cluster.NameServer(0).Inject(nameserver.AnswerWith(nameserver.NoPermission, "User:shop is not found."))
		_, err := newProducer(cluster, producer.WithCredentials(shop)).Send(ctx, order("a"))
		Expect(err).To(MatchError(producer.ErrUnauthorized))
		Expect(producer.Retryable(err)).To(BeFalse())
		Expect(cluster.NameServer(0).RequestCount(nameserver.Lookups)).To(Equal(1))
	}, inTime)
})
