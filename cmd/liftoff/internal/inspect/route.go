package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/producer"
)

// Server is a master or a slave that holds a topic.
type Server struct {
	Cluster, Broker string
	// ID is 0 for the master.
	ID                      int64
	Addr                    string
	ReadQueues, WriteQueues int
	Readable, Writable      bool
}

// IsMaster reports whether s is the one of its broker that takes messages.
func (s Server) IsMaster() bool { return s.ID == protocol.MasterID }

func (s Server) endpoint() remoting.Endpoint { return remoting.Endpoint{Name: s.Broker, Addr: s.Addr} }

// Route returns the servers of a topic, by broker and then by id. It asks every
// nameserver at once, and takes the first route given.
func (c *Client) Route(ctx context.Context, topic string) ([]Server, error) {
	type answer struct {
		servers []Server
		err     error
	}
	answers := make(chan answer, len(c.config.NameServers))
	for _, addr := range c.config.NameServers {
		go func() {
			servers, err := c.askNameServer(ctx, addr, topic)
			if err != nil {
				err = fmt.Errorf("%s: %w", addr, err)
			}
			answers <- answer{servers, err}
		}()
	}
	failure, separator := producer.ErrNoNameServer, ": "
	for range c.config.NameServers {
		a := <-answers
		if a.err == nil {
			return a.servers, nil
		}
		failure, separator = fmt.Errorf("%w%s%w", failure, separator, a.err), "; "
	}
	if errors.Is(failure, producer.ErrTopicNotFound) {
		return nil, fmt.Errorf("%w: %q", producer.ErrTopicNotFound, c.onWire(topic))
	}
	return nil, failure
}

func (c *Client) askNameServer(ctx context.Context, addr, topic string) ([]Server, error) {
	request := &remoting.Frame{Code: protocol.GetRoute, Fields: protocol.RouteRequest{Topic: c.onWire(topic)}.Fields()}
	response, err := c.call(ctx, remoting.Endpoint{Addr: addr}, request, 0)
	if err != nil {
		return nil, err
	}
	data, err := protocol.ParseRoute(response.Body)
	if err != nil {
		return nil, err
	}
	return serversOf(data), nil
}

func serversOf(data protocol.RouteData) []Server {
	queues := make(map[string]protocol.QueueData)
	for _, q := range data.Queues {
		queues[q.Broker] = q
	}
	var servers []Server
	for _, b := range data.Brokers {
		q := queues[b.Name]
		for id := range b.Addrs {
			servers = append(servers, Server{
				Cluster: b.Cluster, Broker: b.Name, ID: id, Addr: b.Addr(id),
				ReadQueues: q.ReadQueues, WriteQueues: q.WriteQueues,
				Readable: q.Perm&protocol.PermRead != 0,
				Writable: q.Perm&protocol.PermWrite != 0 && id == protocol.MasterID,
			})
		}
	}
	slices.SortFunc(servers, func(a, b Server) int { return cmp.Or(cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.ID, b.ID)) })
	return servers
}

// Probe returns the shortest of three round trips to s, which leaves the dial out.
// Each is a heartbeat that names no group.
func (c *Client) Probe(ctx context.Context, s Server) (time.Duration, error) {
	shortest := time.Duration(math.MaxInt64)
	for range 3 {
		start := time.Now()
		_, err := c.call(ctx, s.endpoint(), &remoting.Frame{
			Code:   protocol.Heartbeat,
			Fields: protocol.HeartbeatRequest{Broker: s.Broker}.Fields(),
			Body:   protocol.HeartbeatBody{ClientID: "liftoff-route"}.Encode(),
		}, 0)
		if err != nil {
			return 0, err
		}
		shortest = min(shortest, time.Since(start))
	}
	return shortest, nil
}
