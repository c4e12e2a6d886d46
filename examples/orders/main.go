// Orders is an HTTP service that publishes each order posted to it, and loses
// none when it is told to stop. Beside it, a consumer bills each order.
//
//	NAMESRV_ADDR=127.0.0.1:9876 go run ./examples/orders
//	curl -d '{"id":"42","item":"tea"}' http://127.0.0.1:8080/orders
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/liftoff/liftoff/connect"
	"github.com/liftoff/liftoff/producer"
)

const shutdownTimeout = 10 * time.Second

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:8080")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	nameServers := []string{os.Getenv("NAMESRV_ADDR")}
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return serve(ctx, listener, nameServers...) })
	parts.Go(func() error { return bill(ctx, connect.Config{NameServers: nameServers}, logCharge) })
	err = parts.Wait()
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func logCharge(_ context.Context, orderID string) error {
	log.Printf("billed order %q", orderID)
	return nil
}

// serve takes orders until ctx ends, and then finishes those under way.
func serve(ctx context.Context, listener net.Listener, nameServers ...string) error {
	p, err := producer.New(producer.WithNameServers(nameServers...), producer.WithGroup("orders"))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /orders", publisher{p})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	// The server stops first, since its handlers still need the producer.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	return errors.Join(err, server.Shutdown(grace), p.Close(grace))
}
