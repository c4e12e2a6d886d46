package main

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/liftoff/liftoff/admin"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

type routeCommand struct {
	Topic topicName `arg:"" help:"The topic to look up."`

	JSON bool `name:"json" help:"Print a line of JSON for each master and slave."`

	Connection connection `embed:"" group:"connection"`
}

func (*routeCommand) Help() string {
	return `It lists each master and slave with its queues, permissions and latency, and fails if one of them does not answer.

Examples:

	liftoff route orders
	liftoff route orders --nameserver 'mq-1:9876;mq-2:9876' --json`
}

// probedServer is a server of the route, and what came of asking it.
type probedServer struct {
	route.Server

	latency time.Duration
	err     error
}

func (c *routeCommand) Run(p *process) error {
	return c.Connection.withAdmin("", func(client *admin.Client) error { return c.probe(p, client) })
}

func (c *routeCommand) probe(p *process, client *admin.Client) error {
	servers, err := client.Route(p.stop, string(c.Topic))
	if err != nil {
		return err
	}
	probed := make([]probedServer, len(servers))
	var probes sync.WaitGroup
	for i, server := range servers {
		probes.Go(func() {
			latency, err := client.Ping(p.stop, server)
			probed[i] = probedServer{server, latency, err}
		})
	}
	probes.Wait()
	if err := p.stop.Err(); err != nil {
		return err
	}
	if err := c.print(p, probed); err != nil {
		return err
	}
	for _, s := range probed {
		if s.err != nil {
			return advisedError{fmt.Errorf("%s at %s: %w", s.Broker, s.Addr, s.err), brokerAdvice}
		}
	}
	return nil
}

func (c *routeCommand) print(p *process, servers []probedServer) error {
	if c.JSON {
		for _, s := range servers {
			if err := p.JSON(s.json()); err != nil {
				return err
			}
		}
		return nil
	}
	rows := [][]string{{"CLUSTER", "BROKER", "ROLE", "ADDRESS", "READ QUEUES", "WRITE QUEUES", "PERMISSIONS", "LATENCY"}}
	for _, s := range servers {
		rows = append(rows, []string{
			s.Cluster, s.Broker, s.role(), s.Addr, strconv.Itoa(s.ReadQueues), strconv.Itoa(s.WriteQueues), s.permissions(), s.verdict(),
		})
	}
	return p.Table(rows)
}

type serverJSON struct {
	Cluster     string   `json:"cluster"`
	Broker      string   `json:"broker"`
	BrokerID    int64    `json:"broker_id"`
	Address     string   `json:"address"`
	ReadQueues  int      `json:"read_queues"`
	WriteQueues int      `json:"write_queues"`
	Readable    bool     `json:"readable"`
	Writable    bool     `json:"writable"`
	Answers     bool     `json:"answers"`
	Latency     *float64 `json:"latency_ms,omitempty"`
	Error       string   `json:"error,omitempty"`
}

func (s probedServer) json() serverJSON {
	line := serverJSON{
		Cluster: s.Cluster, Broker: s.Broker, BrokerID: s.ID, Address: s.Addr,
		ReadQueues: s.ReadQueues, WriteQueues: s.WriteQueues, Readable: s.Readable, Writable: s.Writable,
		Answers: s.err == nil || s.refuses(),
	}
	if s.err != nil {
		line.Error = s.err.Error()
	} else {
		latency := milliseconds(s.latency)
		line.Latency = &latency
	}
	return line
}

func (s probedServer) refuses() bool { return errors.As(s.err, new(*producer.BrokerError)) }

func (s probedServer) role() string {
	if s.ID == protocol.MasterID {
		return "master"
	}
	return fmt.Sprintf("slave %d", s.ID)
}

func (s probedServer) permissions() string {
	switch {
	case s.Readable && s.Writable:
		return "read, write"
	case s.Readable:
		return "read"
	case s.Writable:
		return "write"
	default:
		return "none"
	}
}

func (s probedServer) verdict() string {
	switch {
	case s.err == nil:
		return fmt.Sprintf("%.2f ms", milliseconds(s.latency))
	case s.refuses():
		return "refuses"
	default:
		return "no answer"
	}
}
