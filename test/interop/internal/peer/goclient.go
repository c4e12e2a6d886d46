package peer

import (
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
)

// SilenceGoClient turns off the process-wide log of the official Go client, unless
// ROCKETMQ_GO_LOG_LEVEL asks for it.
var SilenceGoClient = sync.OnceFunc(func() {
	if os.Getenv("ROCKETMQ_GO_LOG_LEVEL") == "" {
		rlog.SetLogLevel("fatal")
	}
})

type goClient struct{}

func newGoClient() goClient {
	SilenceGoClient()
	return goClient{}
}

func (goClient) Close() error { return nil }

// newInstanceName keeps clients apart: those of one name share connections and routes.
func newInstanceName() string { return "peer-" + rand.Text() }

func (t Target) credentials() primitive.Credentials {
	return primitive.Credentials{AccessKey: t.AccessKey, SecretKey: t.SecretKey}
}

func toGoMessage(m Message) *primitive.Message {
	out := primitive.NewMessage(m.Topic, m.Body)
	out.Flag = m.Flag
	for name, value := range m.Properties {
		out.WithProperty(name, value)
	}
	out.WithTag(m.Tag).WithKeys(m.Keys).WithShardingKey(m.ShardingKey) // Empty values are ignored.
	if m.DelayLevel > 0 {
		out.WithDelayTimeLevel(m.DelayLevel)
	}
	if !m.DeliverAt.IsZero() {
		out.WithDelayTimestamp(m.DeliverAt)
	}
	return out
}

func fromGoMessage(m *primitive.Message) Message {
	out := Message{Topic: m.Topic, Body: m.Body, Tag: m.GetTags(), Flag: m.Flag, Properties: m.GetProperties()}
	if keys := m.GetKeys(); keys != "" {
		out.Keys = strings.Split(keys, primitive.PropertyKeySeparator)
	}
	return out
}

func fromGoDelivery(m *primitive.MessageExt) Received {
	return Received{
		Message:      fromGoMessage(&m.Message),
		ID:           m.MsgId,
		OffsetID:     m.OffsetMsgId,
		Queue:        fromGoQueue(m.Queue),
		Offset:       m.QueueOffset,
		SysFlag:      m.SysFlag,
		Redeliveries: int(m.ReconsumeTimes),
		BornAt:       time.UnixMilli(m.BornTimestamp),
		StoredAt:     time.UnixMilli(m.StoreTimestamp),
		ReceivedAt:   time.Now(),
	}
}

func fromGoQueue(q *primitive.MessageQueue) admin.Queue {
	return admin.Queue{Broker: q.BrokerName, ID: q.QueueId}
}
