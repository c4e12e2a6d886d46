package admin

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/liftoff/liftoff/test/interop/internal/wire"
)

// The requests that only some shapes of cluster serve.
const (
	createStaticTopic = 513
	dledgerMetadata   = 50000
	dledgerTransfer   = 51005
)

// A Node is one member of a DLedger group.
type Node struct {
	Group, ID string
	// Addr is its DLedger port, not the broker's.
	Addr string
}

// dledgerMessage is the body of a DLedger request, and of its answer.
type dledgerMessage struct {
	Group      string `json:"group"`
	Node       string `json:"remoteId"`
	Code       int    `json:"code,omitempty"` // as in HTTP
	Leader     string `json:"leaderId,omitempty"`
	Term       int64  `json:"term,omitempty"`
	Transferor string `json:"transferId,omitempty"`
	Transferee string `json:"transfereeId,omitempty"`
}

// Leader returns the id of the node that n follows or is, which is empty during an election.
func (n Node) Leader(ctx context.Context) (id string, err error) {
	state, err := n.ask(ctx, dledgerMetadata, dledgerMessage{})
	return state.Leader, err
}

// HandOver asks n, the leader in that term, to make another node the leader.
func (n Node) HandOver(ctx context.Context, term int64, successor string) error {
	_, err := n.ask(ctx, dledgerTransfer, dledgerMessage{Term: term, Transferor: n.ID, Transferee: successor})
	return err
}

func (n Node) ask(ctx context.Context, code int, request dledgerMessage) (answer dledgerMessage, _ error) {
	request.Group, request.Node = n.Group, n.ID
	body, _ := json.Marshal(request) // Numbers and strings always encode.
	response, err := Client{}.exchange(ctx, n.Addr, &wire.Header{Code: code}, body)
	if err != nil {
		return answer, err
	}
	if err = json.Unmarshal(response.Body, &answer); err == nil && answer.Code != 200 {
		err = fmt.Errorf("DLedger request %d to %s: code %d", code, n.ID, answer.Code)
	}
	return answer, err
}

// PutStaticTopic creates a static topic with one logical queue on the 5.x broker of that name and
// address, and waits for its route.
func (c Client) PutStaticTopic(ctx context.Context, broker, addr, topic string) error {
	mapping := fmt.Appendf(nil, `{"topic":%q,"bname":%q,"totalQueues":1,"epoch":1,"hostedQueues":{"0":[{"bname":%[2]q}]}}`, topic, broker)
	if _, err := c.callWithBody(ctx, addr, createStaticTopic, Topic{Name: topic, Queues: 1}.fields(), mapping); err != nil {
		return err
	}
	return c.AwaitHost(ctx, topic, func(h Host) bool { return h.Addr == addr })
}
