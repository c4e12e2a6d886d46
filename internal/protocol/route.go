package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"strings"

	"github.com/liftoff/liftoff/internal/remoting"
)

// The bits of [QueueData.Perm].
const (
	PermInherit = 1 << iota // the topic may be the template of new ones
	PermWrite
	PermRead
	PermPriority
)

// MasterID is the key of the master in [BrokerData.Addrs].
const MasterID = 0

// RouteRequest is the header of [GetRoute].
type RouteRequest struct {
	Topic        string
	StandardJSON bool   // asks for [StandardJSON] whatever the sender's version
	Zone         string // if set, asks a 5.x nameserver for that zone's brokers alone
}

// Fields encodes r.
func (r RouteRequest) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("topic", r.Topic)
	if r.StandardJSON {
		fs.Add("acceptStandardJsonOnly", "true")
	}
	if r.Zone != "" {
		fs.Add("__ZONE_NAME", r.Zone)
		fs.Add("__ZONE_MODE", "true")
	}
	return fs
}

// ParseRouteRequest decodes a [RouteRequest].
func ParseRouteRequest(fs remoting.Fields) (RouteRequest, error) {
	h := headerReader{fields: fs}
	h.require("topic")
	return RouteRequest{Topic: h.string("topic"), StandardJSON: h.bool("acceptStandardJsonOnly")}, h.err
}

// Dialect returns the form of the answer for a sender of the given version.
func (r RouteRequest) Dialect(version int) Dialect {
	if r.StandardJSON || version >= Version494 {
		return StandardJSON
	}
	return BareKeys
}

// RouteData is the body of the answer to [GetRoute]. Its lists are in no order.
type RouteData struct {
	Brokers []BrokerData `json:"brokerDatas"`
	Queues  []QueueData  `json:"queueDatas"`
	// OrderConf, such as "a:4;b:4", fixes the write queues of an order topic.
	OrderConf string `json:"orderTopicConf,omitempty"`
	// Mappings holds, by broker name, the queues of a 5.x static topic.
	Mappings map[string]QueueMapping `json:"topicQueueMappingByBroker,omitempty"`
}

// BrokerData lists the master and the slaves that share a broker name.
type BrokerData struct {
	Addrs   map[int64]string `json:"brokerAddrs"` // by broker id; IPv6 may lack brackets
	Name    string           `json:"brokerName"`
	Cluster string           `json:"cluster"`
}

// Addr returns the address of the server with a broker id in a form that can be
// dialled, or "" if there is none.
func (b BrokerData) Addr(id int64) string {
	addr := b.Addrs[id]
	colon := strings.LastIndexByte(addr, ':')
	if colon < 0 || strings.HasPrefix(addr, "[") {
		return addr
	}
	return net.JoinHostPort(addr[:colon], addr[colon+1:])
}

// QueueData describes a topic's queues on one broker.
type QueueData struct {
	Broker      string `json:"brokerName"`
	Perm        int    `json:"perm"`
	ReadQueues  int    `json:"readQueueNums"`
	SysFlag     int    `json:"topicSysFlag"`
	WriteQueues int    `json:"writeQueueNums"`
}

// QueueMapping says which queues of a static topic a broker leads. Where two
// brokers claim a queue, the higher Epoch wins.
type QueueMapping struct {
	Broker      string      `json:"bname"`
	Scope       string      `json:"scope"`
	Epoch       int64       `json:"epoch"`
	TotalQueues int         `json:"totalQueues"`
	Queues      map[int]int `json:"currIdMap"` // physical id by logical id
}

// Encode returns r as compact JSON, which the official Go client depends on.
func (r RouteData) Encode(d Dialect) []byte {
	r.Brokers, r.Queues = orEmpty(r.Brokers), orEmpty(r.Queues)
	body, _ := json.Marshal(struct { // strings and numbers cannot fail
		RouteData
		FilterServers struct{} `json:"filterServerTable"`
	}{RouteData: r})
	return d.FromStandard(body)
}

// ParseRoute decodes a route in either [Dialect].
func ParseRoute(body []byte) (RouteData, error) {
	var r RouteData
	if err := json.Unmarshal(QuoteKeys(body), &r); err != nil {
		return RouteData{}, fmt.Errorf("%w route: %w", ErrMalformed, err)
	}
	return r, nil
}

// IsStaticRoute reports whether body is the route of a static topic.
func IsStaticRoute(body []byte) bool {
	if !bytes.Contains(body, []byte("currIdMap")) { // This spares other routes a second decoding.
		return false
	}
	r, err := ParseRoute(body)
	return err == nil && len(r.Mappings) > 0
}

// ListsNoBroker reports whether body is an answer to [GetClusterInfo] from a
// nameserver with which no broker is registered.
func ListsNoBroker(body []byte) bool {
	var info ClusterInfo
	return json.Unmarshal(QuoteKeys(body), &info) == nil && len(info.Brokers) == 0
}
