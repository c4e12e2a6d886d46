package embedded_test

import (
	"testing"

	"github.com/liftoff/liftoff/embedded"
)

// BenchmarkStartAndClose times a cluster's whole life, with its routes in place.
func BenchmarkStartAndClose(b *testing.B) {
	measure := func(options ...embedded.Option) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				cluster, err := embedded.Start(append(options, embedded.WithTopic("orders", 4))...)
				if err != nil {
					b.Fatal(err)
				}
				if err := cluster.Close(); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("1 broker", measure())
	b.Run("3 brokers, 2 nameservers", measure(embedded.WithBrokers(3), embedded.WithNameServers(2)))
	b.Run("1 broker with TLS", measure(embedded.WithTLS()))
}
