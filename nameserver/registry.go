package nameserver

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/liftoff/liftoff/internal/protocol"
)

// registry knows the live brokers and their topics.
type registry struct {
	timeout time.Duration
	log     logrus.FieldLogger

	mu   sync.Mutex // guards sets and what they hold
	sets map[string]*replicaSet
}

// replicaSet is the master and the slaves that share a broker name.
type replicaSet struct {
	cluster string
	members map[int64]*member // by broker id
	topics  map[string]protocol.TopicConfig
}

// member is one registration, which a later one replaces.
type member struct {
	protocol.BrokerIdentity

	expiry  *time.Timer
	unwatch func() bool // stops watching its connection
}

func newRegistry(timeout time.Duration, log logrus.FieldLogger) *registry {
	return &registry{timeout: timeout, log: log, sets: make(map[string]*replicaSet)}
}

// register lists a broker until conn, the context of its connection, ends. If
// the broker falls silent first, hangUp is called to end it.
func (r *registry) register(conn context.Context, hangUp func(), header protocol.RegisterRequest, topics map[string]protocol.TopicConfig) {
	r.mu.Lock()
	defer r.mu.Unlock()
	set := r.sets[header.Name]
	if set == nil {
		set = &replicaSet{members: make(map[int64]*member), topics: make(map[string]protocol.TopicConfig)}
		r.sets[header.Name] = set
	}
	set.cluster = header.Cluster

	if set.at(header.Addr) == nil {
		r.logFor(header.BrokerIdentity).Info("broker registered")
	}
	set.remove(set.at(header.Addr)) // it may have had another id
	set.remove(set.members[header.ID])
	m := &member{BrokerIdentity: header.BrokerIdentity, expiry: time.AfterFunc(r.timeout, hangUp)}
	m.unwatch = context.AfterFunc(conn, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.drop(m)
	})
	set.members[m.ID] = m

	if m.ID == protocol.MasterID {
		if header.AllTopics {
			clear(set.topics)
		}
		maps.Copy(set.topics, topics)
	}
}

func (r *registry) unregister(broker protocol.BrokerIdentity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.find(broker); m != nil {
		r.drop(m)
	}
}

// touch puts off a broker's expiry.
func (r *registry) touch(broker protocol.BrokerIdentity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.find(broker); m != nil {
		m.expiry.Reset(r.timeout)
	}
}

func (r *registry) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, set := range r.sets {
		for _, m := range set.members {
			set.remove(m)
		}
	}
	clear(r.sets)
}

func (r *registry) find(broker protocol.BrokerIdentity) *member {
	if set := r.sets[broker.Name]; set != nil {
		return set.at(broker.Addr)
	}
	return nil
}

// drop removes m unless it has been replaced, and its set with its last member.
func (r *registry) drop(m *member) {
	set := r.sets[m.Name]
	if set == nil || set.members[m.ID] != m {
		return
	}
	set.remove(m)
	if len(set.members) == 0 {
		delete(r.sets, m.Name)
	}
	r.logFor(m.BrokerIdentity).Info("broker left the routes")
}

func (r *registry) logFor(broker protocol.BrokerIdentity) logrus.FieldLogger {
	return r.log.WithField("broker", broker.Name).WithField("addr", broker.Addr)
}

// route returns a topic's route, which is empty if no broker has the topic. Like
// a real one, it keeps its order between look-ups but is not sorted.
func (r *registry) route(topic string) protocol.RouteData {
	r.mu.Lock()
	defer r.mu.Unlock()
	var route protocol.RouteData
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.sets))) {
		set := r.sets[name]
		if t, ok := set.topics[topic]; ok {
			route.Brokers = append(route.Brokers, set.data(name))
			route.Queues = append(route.Queues, protocol.QueueData{
				Broker: name, Perm: t.Perm, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, SysFlag: t.SysFlag,
			})
		}
	}
	return route
}

func (r *registry) clusterInfo() protocol.ClusterInfo {
	r.mu.Lock()
	defer r.mu.Unlock()
	info := protocol.ClusterInfo{Brokers: make(map[string]protocol.BrokerData), Clusters: make(map[string][]string)}
	for _, name := range slices.Sorted(maps.Keys(r.sets)) {
		set := r.sets[name]
		info.Brokers[name] = set.data(name)
		info.Clusters[set.cluster] = append(info.Clusters[set.cluster], name)
	}
	return info
}

func (r *registry) topics() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	for _, set := range r.sets {
		names = slices.AppendSeq(names, maps.Keys(set.topics))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// deleteTopic forgets a topic in one cluster, or in all if cluster is "".
func (r *registry) deleteTopic(topic, cluster string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, set := range r.sets {
		if cluster == "" || cluster == set.cluster {
			delete(set.topics, topic)
		}
	}
}

func (s *replicaSet) at(addr string) *member {
	for _, m := range s.members {
		if m.Addr == addr {
			return m
		}
	}
	return nil
}

func (s *replicaSet) remove(m *member) {
	if m != nil {
		m.expiry.Stop()
		m.unwatch()
		delete(s.members, m.ID)
	}
}

func (s *replicaSet) data(name string) protocol.BrokerData {
	data := protocol.BrokerData{Name: name, Cluster: s.cluster, Addrs: make(map[int64]string, len(s.members))}
	for id, m := range s.members {
		data.Addrs[id] = m.Addr
	}
	return data
}
