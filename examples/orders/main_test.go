package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
)

func TestOrders(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Orders")
}

var _ = Describe("The order service", func() {
	var (
		cluster *embedded.Cluster
		url     string
		stop    context.CancelFunc
	)

	BeforeEach(func() {
		cluster = embedded.StartForTest(GinkgoT(), embedded.WithBrokers(2), embedded.WithTopic(topic, 4))
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		url = "http://" + listener.Addr().String() + "/orders"

		var ctx context.Context
		ctx, stop = context.WithCancel(context.Background())
		stopped := make(chan error, 1)
		go func() { stopped <- serve(ctx, listener, cluster.NameServers()...) }()
		DeferCleanup(func() {
			stop()
			Expect(<-stopped).To(Succeed())
		})
	})

	post := func(id string) int {
		GinkgoHelper()
		response, err := http.Post(url, "application/json", strings.NewReader(fmt.Sprintf(`{"id":%q}`, id)))
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		return response.StatusCode
	}

	It("takes every order while a broker is down", func() {
		Expect(post("first")).To(Equal(http.StatusCreated))
		cluster.Broker("broker-a").Kill()

		for i := range 20 {
			Expect(post(fmt.Sprint(i))).To(Equal(http.StatusCreated))
		}
		Expect(cluster.Messages(topic)).To(HaveLen(21))
	})

	It("says that an order was not placed when every broker is down", func() {
		for _, b := range cluster.Brokers() {
			b.Kill()
		}
		Expect(post("42")).To(Equal(http.StatusServiceUnavailable))
	})

	It("refuses an id that cannot be a message's key", func() {
		Expect(post("4 2")).To(Equal(http.StatusBadRequest))
	})

	It("finishes the order under way when it is stopped", func() {
		for _, b := range cluster.Brokers() {
			b.Inject(broker.Latency(200 * time.Millisecond))
		}
		go func() {
			defer GinkgoRecover()
			defer stop()
			Eventually(func() int {
				return cluster.Broker("broker-a").RequestCount(broker.Sends) + cluster.Broker("broker-b").RequestCount(broker.Sends)
			}, time.Minute).Should(BeNumerically(">", 0))
		}()
		Expect(post("42")).To(Equal(http.StatusCreated))
	})
})
