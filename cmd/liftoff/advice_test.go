package main

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

var _ = It("A recall that comes too late is told what became of the message", SpecTimeout(time.Minute), func(ctx SpecContext) {
	cluster := embedded.StartForTest(GinkgoT(), embedded.WithTopic("orders", 1))
	client, err := producer.New(producer.WithNameServers(cluster.NameServers()...), producer.WithTimeout(time.Minute))
	Expect(err).NotTo(HaveOccurred())
	defer client.Close(ctx)
	sent, err := client.Send(ctx, &producer.Message{Topic: "orders", Body: []byte("A-17"), DeliverAt: time.Now().Add(time.Hour)})
	Expect(err).NotTo(HaveOccurred())
	cluster.Advance(2 * time.Hour)
	Expect(adviceFor(client.Recall(ctx, sent.RecallHandle))).To(ContainSubstring("its consumers get it"))
})
