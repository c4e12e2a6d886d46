package protocol

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/liftoff/liftoff/internal/remoting"
)

// BrokerIdentity is the header of [UnregisterBroker], [QueryDataVersion] and
// [BrokerHeartbeat].
type BrokerIdentity struct {
	Cluster string
	Name    string
	ID      int64
	Addr    string
}

// Fields encodes b.
func (b BrokerIdentity) Fields() remoting.Fields {
	var fs remoting.Fields
	fs.Add("clusterName", b.Cluster)
	fs.Add("brokerName", b.Name)
	fs.Add("brokerId", decimal(b.ID))
	fs.Add("brokerAddr", b.Addr)
	return fs
}

// ParseBrokerIdentity decodes a [BrokerIdentity].
func ParseBrokerIdentity(fs remoting.Fields) (BrokerIdentity, error) {
	h := headerReader{fields: fs}
	h.require("clusterName", "brokerName", "brokerAddr")
	b := BrokerIdentity{
		Cluster: h.string("clusterName"),
		Name:    h.string("brokerName"),
		ID:      h.int64("brokerId"),
		Addr:    h.string("brokerAddr"),
	}
	return b, h.err
}

// RegisterRequest is the header of [RegisterBroker].
type RegisterRequest struct {
	BrokerIdentity

	Compressed bool
	Checksum   int32 // of the body; 0 skips the check
	// AllTopics says that topics which the body leaves out are gone. It is an
	// addition of this module, which Apache's nameserver ignores.
	AllTopics bool
}

// Fields encodes r.
func (r RegisterRequest) Fields() remoting.Fields {
	fs := r.BrokerIdentity.Fields()
	fs.Add("haServerAddr", r.Addr) // required, though only slaves use it
	fs.Add("compressed", strconv.FormatBool(r.Compressed))
	fs.Add("bodyCrc32", decimal(r.Checksum))
	fs.Add("allTopics", strconv.FormatBool(r.AllTopics))
	return fs
}

// ParseRegisterRequest decodes a [RegisterRequest].
func ParseRegisterRequest(fs remoting.Fields) (RegisterRequest, error) {
	identity, err := ParseBrokerIdentity(fs)
	h := headerReader{fields: fs, err: err}
	r := RegisterRequest{
		BrokerIdentity: identity,
		Compressed:     h.bool("compressed"),
		Checksum:       h.int32("bodyCrc32"),
		AllTopics:      h.bool("allTopics"),
	}
	return r, h.err
}

// Registration is the body of [RegisterBroker].
type Registration struct {
	// Version must differ from the last, or Apache's nameserver skips Topics.
	Version DataVersion            `json:"dataVersion"`
	Topics  map[string]TopicConfig `json:"topicConfigTable"`
}

// DataVersion names one state of a broker's topics.
type DataVersion struct {
	Counter   int64 `json:"counter"`
	Timestamp int64 `json:"timestamp"`
}

type registrationBody struct {
	FilterServers []string     `json:"filterServerList"`
	Registration  Registration `json:"topicConfigSerializeWrapper"`
}

// Encode returns r as JSON.
func (r Registration) Encode() []byte {
	body, _ := json.Marshal(registrationBody{[]string{}, r}) // strings and numbers cannot fail
	return body
}

// ParseRegistration decodes an uncompressed [Registration], in either [Dialect].
func ParseRegistration(body []byte) (Registration, error) {
	var b registrationBody
	if err := unmarshalRequest(QuoteKeys(body), &b); err != nil {
		return Registration{}, fmt.Errorf("%w registration: %w", ErrMalformed, err)
	}
	return b.Registration, nil
}
