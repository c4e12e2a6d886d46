package producer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/route"
)

// cluster is the producer's connections to RocketMQ, and what it knows of routes.
// It is safe for concurrent use. A broker's endpoint has its name, and a
// nameserver's has none.
type cluster struct {
	config   *config
	group    string // with the namespace
	clientID string
	signer   signer
	client   *remoting.Client
	routes   *route.Cache
}

// clusterEvents are what a cluster reports. None may block.
type clusterEvents struct {
	connected func(*remoting.Conn)
	lookedUp  func(topic string, changed *route.Route)
	requests  remoting.Mux
}

func newCluster(c *config, events clusterEvents) *cluster {
	host, _ := os.Hostname() // it only helps operators tell producers apart
	cl := &cluster{
		config:   c,
		group:    c.onWire(c.group),
		clientID: fmt.Sprintf("%s@%d#%s", host, os.Getpid(), rand.Text()),
		signer:   signer{provider: c.credentials},
	}
	cl.client = remoting.NewClient(remoting.ClientConfig{
		Config: remoting.Config{
			Transport: c.transport,
			Language:  remoting.Go,
			Version:   protocol.Version533,
			Handler:   events.requests.Serve,
		},
		Dial:        c.dial,
		TLS:         c.tls,
		DialTimeout: c.dialTimeout,
		MinConns:    c.minConns,
		MaxConns:    c.maxConns,
		OnConnect:   events.connected,
	})
	cl.routes = route.NewCache(route.CacheConfig{
		Resolver:     c.resolver,
		Fetch:        cl.fetchRoute,
		Timeout:      c.timeout,
		CreateTopics: c.createTopics,
		OnLookup:     events.lookedUp,
	})
	return cl
}

func (c *cluster) close() {
	c.routes.Close()
	c.client.Close()
}

// stamp adds what every request carries. Its signature covers the rest, so it
// comes last.
func (c *cluster) stamp(f *remoting.Frame) {
	f.Encoding = remoting.Binary
	protocol.AddNamespace(f, c.config.namespaceV2)
	c.signer.sign(f)
}

// call returns a successful response, or an error. A server that answers GO_AWAY
// has not run the request, which is then sent once more, on a new connection.
func (c *cluster) call(ctx context.Context, to remoting.Endpoint, f *remoting.Frame) (*remoting.Frame, error) {
	try := func() (*remoting.Frame, error) {
		conn, err := c.client.Conn(ctx, to)
		if err != nil {
			return nil, err
		}
		unstamped := *f
		unstamped.Fields = slices.Clone(f.Fields)
		return c.callOn(ctx, conn, &unstamped)
	}
	response, err := try()
	if response != nil && response.Code == protocol.GoAway {
		return try()
	}
	return response, err
}

func (c *cluster) callOn(ctx context.Context, conn *remoting.Conn, f *remoting.Frame) (*remoting.Frame, error) {
	if err := c.signer.refresh(); err != nil {
		return nil, err
	}
	c.stamp(f)
	response, err := conn.Call(ctx, f)
	if err != nil {
		return nil, err
	}
	if response.Code == protocol.GoAway {
		conn.Retire()
	}
	return response, answerError(response)
}

func (c *cluster) fetchRoute(ctx context.Context, nameServer, topic string) ([]byte, error) {
	conn, err := c.client.Conn(ctx, remoting.Endpoint{Addr: nameServer})
	if err != nil {
		return nil, err
	}
	response, err := c.callOn(ctx, conn, &remoting.Frame{
		Code:   protocol.GetRoute,
		Fields: protocol.RouteRequest{Topic: c.config.onWire(topic)}.Fields(),
	})
	if errors.Is(err, context.DeadlineExceeded) {
		conn.Retire() // it may be the connection that is dead, and not the nameserver
	}
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// hello is a heartbeat for conn that registers it for groups, if any.
func (c *cluster) hello(conn *remoting.Conn, groups ...protocol.ProducerData) *remoting.Frame {
	return &remoting.Frame{
		Code:   protocol.Heartbeat,
		Fields: protocol.HeartbeatRequest{Broker: conn.Endpoint().Name}.Fields(),
		Body:   protocol.HeartbeatBody{ClientID: c.clientID, Producers: groups}.Encode(),
	}
}

func masters(r *route.Route) []remoting.Endpoint {
	endpoints := make([]remoting.Endpoint, 0, len(r.Masters))
	for name, addr := range r.Masters {
		endpoints = append(endpoints, remoting.Endpoint{Name: name, Addr: addr})
	}
	return endpoints
}
