// Package admin creates topics and reads routes and offsets, on any server that speaks
// RocketMQ's remoting protocol.
package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/liftoff/liftoff/test/interop/internal/wire"
)

// A Client administers the cluster behind one nameserver. It holds no connection.
type Client struct {
	NameServer           string
	AccessKey, SecretKey string      // optional
	TLS                  *tls.Config // optional
}

// A Queue is one queue of a topic.
type Queue struct {
	Broker string `json:"broker"`
	ID     int    `json:"id"`
}

// A Host is a master broker that has a topic.
type Host struct {
	Name, Addr string
	Queues     int
	Writable   bool
}

// A Topic describes a topic on one broker.
type Topic struct {
	Name     string
	Queues   int
	ReadOnly bool
	// Order marks an order topic, the only kind to which a read-only broker refuses sends.
	Order bool
	// Type is the kind of message that a 5.x proxy lets through. 4.9 ignores it.
	Type TopicType
	// Compacted makes a 5.x topic keep only the latest message of each key.
	Compacted bool
}

// A TopicType is the message type of a 5.x topic.
type TopicType string

// The types of topic. A topic with none is Normal.
const (
	Normal      TopicType = "NORMAL"
	FIFO        TopicType = "FIFO"
	Delay       TopicType = "DELAY"
	Transaction TopicType = "TRANSACTION"
	Priority    TopicType = "PRIORITY"
)

const (
	permWrite = 2
	permRead  = 4
)

// bareKey matches the unquoted integer keys that nameservers may write.
var bareKey = regexp.MustCompile(`([{,])(\d+):`)

// Route returns the masters that have topic, sorted by name.
func (c Client) Route(ctx context.Context, topic string) ([]Host, error) {
	response, err := c.call(ctx, c.NameServer, wire.GetRoute, map[string]string{"topic": topic})
	if err != nil {
		return nil, err
	}
	var route struct {
		BrokerDatas []struct {
			BrokerName  string
			BrokerAddrs map[int]string
		}
		QueueDatas []struct {
			BrokerName          string
			ReadQueueNums, Perm int
		}
	}
	if err := json.Unmarshal(bareKey.ReplaceAll(response.Body, []byte(`$1"$2":`)), &route); err != nil {
		return nil, fmt.Errorf("route of %s: %w", topic, err)
	}
	masters := map[string]string{}
	for _, broker := range route.BrokerDatas {
		masters[broker.BrokerName] = broker.BrokerAddrs[0]
	}
	var hosts []Host
	for _, q := range route.QueueDatas {
		if addr := masters[q.BrokerName]; addr != "" {
			hosts = append(hosts, Host{Name: q.BrokerName, Addr: addr, Queues: q.ReadQueueNums, Writable: q.Perm&permWrite != 0})
		}
	}
	slices.SortFunc(hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	return hosts, nil
}

// AwaitHost waits until the route of topic has a host that satisfies match.
func (c Client) AwaitHost(ctx context.Context, topic string, match func(Host) bool) error {
	for {
		hosts, err := c.Route(ctx, topic)
		if slices.ContainsFunc(hosts, match) {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the route of %s (last: %v): %w", topic, hosts, errors.Join(ctx.Err(), err))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// PutTopic creates or changes a topic on the broker at addr, and waits until its route says so.
func (c Client) PutTopic(ctx context.Context, addr string, topic Topic) error {
	if err := c.PutTopicOnReplica(ctx, addr, topic); err != nil {
		return err
	}
	return c.AwaitHost(ctx, topic.Name, func(h Host) bool {
		return h.Addr == addr && h.Queues == topic.Queues && h.Writable != topic.ReadOnly
	})
}

// PutTopicOnReplica is PutTopic for a server that need not be a master, and does not wait.
func (c Client) PutTopicOnReplica(ctx context.Context, addr string, topic Topic) error {
	_, err := c.call(ctx, addr, wire.CreateTopic, topic.fields())
	return err
}

func (t Topic) fields() map[string]string {
	perm := permRead | permWrite
	if t.ReadOnly {
		perm = permRead
	}
	fields := map[string]string{
		"topic":           t.Name,
		"defaultTopic":    "TBW102",
		"readQueueNums":   strconv.Itoa(t.Queues),
		"writeQueueNums":  strconv.Itoa(t.Queues),
		"perm":            strconv.Itoa(perm),
		"topicFilterType": "SINGLE_TAG",
		"order":           strconv.FormatBool(t.Order),
	}
	var attributes []string
	if t.Type != "" {
		attributes = append(attributes, "+message.type="+string(t.Type))
	}
	if t.Compacted {
		attributes = append(attributes, "+cleanup.policy=COMPACTION")
	}
	if attributes != nil {
		fields["attributes"] = strings.Join(attributes, ",")
	}
	return fields
}

// PutOrderConf makes the nameserver give conf as the orderTopicConf in the route of topic.
func (c Client) PutOrderConf(ctx context.Context, topic, conf string) error {
	fields := map[string]string{"namespace": "ORDER_TOPIC_CONFIG", "key": topic, "value": conf}
	_, err := c.call(ctx, c.NameServer, wire.PutKVConfig, fields)
	return err
}
