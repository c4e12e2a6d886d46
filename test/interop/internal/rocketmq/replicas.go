package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
)

// Replicas returns the servers of broker-a, or nil without [Config.Replication]. With
// [ActingSlave] the first is the master.
func (c *Cluster) Replicas() []*Server { return c.replicas }

// TransferLeadership makes the next DLedger node the leader, and waits until routes name it. It
// fails during an election, and if that node lags too far.
func (c *Cluster) TransferLeadership(ctx context.Context) error {
	id, err := c.node(0).Leader(ctx)
	if err != nil {
		return err
	}
	for leader := range c.replicas {
		if c.node(leader).ID == id {
			return c.handOver(ctx, leader, (leader+1)%len(c.replicas))
		}
	}
	return errors.New("the DLedger group has no leader")
}

func (c *Cluster) handOver(ctx context.Context, from, to int) error {
	term, err := c.term(from)
	if err != nil {
		return err
	}
	if err := c.node(from).HandOver(ctx, term, c.node(to).ID); err != nil {
		return err
	}
	// Should the successor lose the election after all, the wait still ends.
	return c.admin.AwaitHost(ctx, c.replicas[to].name, func(h admin.Host) bool {
		id, _ := c.node(to).Leader(ctx)
		i := slices.IndexFunc(c.replicas, func(s *Server) bool { return s.Addr() == h.Addr })
		return c.node(i).ID == id
	})
}

// term reads a node's term from its file, since no answer of DLedger's tells it.
func (c *Cluster) term(i int) (term int64, _ error) {
	state, err := os.ReadFile(c.replicas[i].path("store/dledger-" + c.node(i).ID + "/currterm"))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(state), "currTerm=")
	_, err = fmt.Sscan(value, &term)
	return term, err
}

func (c *Cluster) node(i int) admin.Node {
	return admin.Node{Group: c.replicas[i].name, ID: "n" + strconv.Itoa(i), Addr: c.replicas[i].replicationAddr()}
}

func (c *Cluster) addReplicas() error {
	if c.config.Replication == 0 {
		return nil
	}
	first, size := c.brokers[0], 2
	if c.config.Replication == DLedger {
		size = 3
	}
	for c.replicas = []*Server{first}; len(c.replicas) < size; {
		replica, err := c.newServer(first.name, fmt.Sprintf("%s-%d", first.name, len(c.replicas)))
		if err != nil {
			return err
		}
		c.replicas = append(c.replicas, replica)
	}
	return nil
}

func (c *Cluster) replicationSettings(s *Server) settings {
	switch i := slices.Index(c.replicas, s); {
	case i < 0:
		return nil
	case c.config.Replication == DLedger:
		var peers []string
		for i := range c.replicas {
			peers = append(peers, c.node(i).ID+"-"+c.node(i).Addr)
		}
		return settings{
			"enableDLegerCommitLog": "true",
			"dLegerGroup":           s.name,
			"dLegerSelfId":          c.node(i).ID,
			"dLegerPeers":           strings.Join(peers, ";"),
		}
	case i == 0:
		return settings{"enableSlaveActingMaster": "true"}
	default:
		return settings{"enableSlaveActingMaster": "true", "brokerId": "1", "brokerRole": "SLAVE"}
	}
}
