// Package rocketmq runs real Apache RocketMQ servers for a test: a nameserver, brokers and
// optionally a proxy, each a JVM with free ports and a temporary folder of its own.
// They listen on and advertise 127.0.0.1.
package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
)

// ClusterName is the name of every cluster, and so the prefix of its reply topic.
const ClusterName = "DefaultCluster"

// A Cluster is a set of running servers.
type Cluster struct {
	config     Config
	dir        string
	nameServer *Server
	brokers    []*Server
	replicas   []*Server // of broker-a, itself first; nil without replication
	proxy      *Server
	servers    []*Server // all of the above
	admin      admin.Client
}

// Start returns once every broker is in the nameserver's routes, which takes several seconds,
// and a Maven build the first time. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	config.Brokers = cmp.Or(config.Brokers, 2)
	if err := config.validate(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "rocketmq-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{config: config, dir: dir}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start RocketMQ %s: %w", config.Version, err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.nameServer, err = c.addServer("nameserver", c.setUpNameServer); err != nil {
		return err
	}
	if c.admin, err = c.newAdmin(); err != nil {
		return err
	}
	if err := c.addBrokers(); err != nil {
		return err
	}

	// A broker that finds no nameserver waits half a minute before it tries again.
	if err := c.nameServer.Restart(ctx); err != nil {
		return err
	}
	if err := onEach(c.brokerServers(), func(b *Server) error { return b.Restart(ctx) }); err != nil {
		return err
	}
	if !c.config.Proxy {
		return nil
	}
	if c.proxy, err = c.addServer("proxy", c.setUpProxy); err != nil {
		return err
	}
	return c.proxy.Restart(ctx)
}

func (c *Cluster) newAdmin() (client admin.Client, err error) {
	client.NameServer = c.nameServer.Addr()
	if len(c.config.Accounts) > 0 {
		client.AccessKey, client.SecretKey = AdminAccessKey, AdminSecretKey
	}
	if c.config.TLS != nil && c.config.TLS.Enforce {
		client.TLS, err = c.config.TLS.ClientConfig()
	}
	return client, err
}

func (c *Cluster) addBrokers() error {
	for i := range c.config.Brokers {
		name := fmt.Sprintf("broker-%c", 'a'+i)
		broker, err := c.newServer(name, name)
		if err != nil {
			return err
		}
		c.brokers = append(c.brokers, broker)
	}
	if err := c.addReplicas(); err != nil {
		return err
	}
	return onEach(c.brokerServers(), c.setUpBroker)
}

// brokerServers returns the brokers and their replicas.
func (c *Cluster) brokerServers() []*Server {
	if c.replicas == nil {
		return c.brokers
	}
	return slices.Concat(c.replicas, c.brokers[1:])
}

// onEach runs do for all servers at once.
func onEach(servers []*Server, do func(*Server) error) error {
	errs := make([]error, len(servers))
	var wg sync.WaitGroup
	for i, server := range servers {
		wg.Go(func() { errs[i] = do(server) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Version returns the version that the cluster runs.
func (c *Cluster) Version() Version { return c.config.Version }

// NameServers returns the addresses to give to a client.
func (c *Cluster) NameServers() []string { return []string{c.nameServer.Addr()} }

// NameServer returns the nameserver.
func (c *Cluster) NameServer() *Server { return c.nameServer }

// Brokers returns the brokers in the order of their names.
func (c *Cluster) Brokers() []*Server { return c.brokers }

// Proxy returns the proxy, or nil without [Config.Proxy]. Its address is its remoting port,
// which a client takes in place of a nameserver's.
func (c *Cluster) Proxy() *Server { return c.proxy }

// Dir returns the folder that holds a folder per server, each with its rocketmq.log and its data.
func (c *Cluster) Dir() string { return c.dir }

// Admin returns a client with every right, which reads routes and offsets.
func (c *Cluster) Admin() admin.Client { return c.admin }

// CreateTopic gives a topic that many queues on every broker, and waits for its route.
func (c *Cluster) CreateTopic(ctx context.Context, name string, queues int) error {
	return c.PutTopic(ctx, admin.Topic{Name: name, Queues: queues})
}

// PutTopic creates or changes a topic on every broker, and waits for its route.
func (c *Cluster) PutTopic(ctx context.Context, topic admin.Topic) error {
	return onEach(c.brokerServers(), func(b *Server) error {
		if !slices.Contains(c.replicas, b) {
			return c.admin.PutTopic(ctx, b.Addr(), topic)
		}
		if err := c.admin.PutTopicOnReplica(ctx, b.Addr(), topic); err != nil {
			return err
		}
		return c.admin.AwaitHost(ctx, topic.Name, func(h admin.Host) bool { return h.Name == b.name && h.Queues == topic.Queues })
	})
}

// PutOrderTopic creates an order topic whose route has conf, such as "broker-b:2;broker-a:1", as
// its orderTopicConf. Every broker gets that many queues, whatever conf lists.
func (c *Cluster) PutOrderTopic(ctx context.Context, name string, queues int, conf string) error {
	if err := c.admin.PutOrderConf(ctx, name, conf); err != nil {
		return err
	}
	return c.PutTopic(ctx, admin.Topic{Name: name, Queues: queues, Order: true})
}

// Close kills every server and removes their data and logs.
func (c *Cluster) Close() error {
	for _, server := range c.servers {
		server.Kill()
		server.ports.release()
	}
	return os.RemoveAll(c.dir)
}
