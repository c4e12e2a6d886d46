// Package route decides which queue a message goes to next.
//
// Applications meet it through the producer: a [Queue] names where a message was
// or should be stored, a [KeyHash] places sharding keys, a [Resolver] finds
// nameservers, and a [State] tells a broker's health.
//
// The producer is built on the rest. A [Cache] holds each topic's [Route], a
// [Picker] shares messages among a route's queues, and a [Health] judges one
// broker. None of them opens a RocketMQ connection.
package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/liftoff/liftoff/internal/protocol"
)

// maxQueues bounds what a nameserver's answer can make us allocate.
const maxQueues = 1 << 20

// Queue is one queue of a topic on one broker. It is comparable, and so can be a
// map's key.
type Queue struct {
	Topic  string // without the namespace
	Broker string // the broker's name
	ID     int    // from 0 on each broker
}

// String returns the queue as "topic/broker/id".
func (q Queue) String() string { return fmt.Sprintf("%s/%s/%d", q.Topic, q.Broker, q.ID) }

// Route says where a topic can be written. It is shared, and must not be changed.
type Route struct {
	// Queues are the writable queues of masters, in the Java client's order.
	Queues []Queue
	// Masters gives, by broker name, the address of each master that holds the
	// topic, read-only ones included.
	Masters map[string]string
	// Clusters names the clusters that those masters belong to.
	Clusters []string
}

func (r *Route) equal(other *Route) bool {
	return other != nil && slices.Equal(r.Queues, other.Queues) && maps.Equal(r.Masters, other.Masters)
}

// parseRoute reads a nameserver's answer. A template is the route of the
// default topic, standing in for a topic that brokers will create.
func parseRoute(topic string, body []byte, template bool) (*Route, error) {
	data, err := protocol.ParseRoute(body)
	if err != nil {
		return nil, err
	}
	r := &Route{Masters: make(map[string]string, len(data.Brokers))}
	for _, b := range data.Brokers {
		if addr := b.Addr(protocol.MasterID); addr != "" {
			r.Masters[b.Name] = addr
			r.Clusters = append(r.Clusters, b.Cluster)
		}
	}
	slices.Sort(r.Clusters)
	r.Clusters = slices.Compact(r.Clusters)
	shares := r.writableShares(data.Queues, template)
	if data.OrderConf != "" && !template {
		if shares, err = orderedShares(data.OrderConf); err != nil {
			return nil, err
		}
	}
	for _, s := range shares {
		if s.queues > maxQueues-len(r.Queues) {
			return nil, fmt.Errorf("the route has more than %d queues", maxQueues)
		}
		for id := range s.queues {
			r.Queues = append(r.Queues, Queue{Topic: topic, Broker: s.broker, ID: id})
		}
	}
	return r, nil
}

// share is the number of a route's queues that one broker has.
type share struct {
	broker string
	queues int
}

func (r *Route) writableShares(queues []protocol.QueueData, template bool) []share {
	var shares []share
	for _, q := range queues {
		if q.Perm&protocol.PermWrite == 0 || r.Masters[q.Broker] == "" {
			continue
		}
		s := share{q.Broker, q.WriteQueues}
		if template {
			s.queues = min(s.queues, protocol.DefaultTopicQueues)
		}
		shares = append(shares, s)
	}
	slices.SortFunc(shares, func(a, b share) int { return cmp.Compare(a.broker, b.broker) })
	return shares
}

// orderedShares reads a list such as "a:4;b:4". An operator fixes it so that
// keys never move, so it holds whatever state the brokers are in.
func orderedShares(conf string) ([]share, error) {
	var shares []share
	for entry := range strings.FieldsFuncSeq(conf, func(r rune) bool { return r == ';' }) {
		broker, count, _ := strings.Cut(entry, ":")
		queues, err := strconv.Atoi(strings.TrimSpace(count))
		if err != nil {
			return nil, fmt.Errorf("orderTopicConf entry %q is not broker:queues", entry)
		}
		shares = append(shares, share{strings.TrimSpace(broker), queues})
	}
	return shares, nil
}
