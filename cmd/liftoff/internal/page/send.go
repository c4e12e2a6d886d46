package page

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/lines"
	"github.com/liftoff/liftoff/producer"
)

const (
	maxBody = 4 << 20
	// maxSend leaves room for a body that JSON's escapes have made larger.
	maxSend     = 2 * maxBody
	sendTimeout = 5 * time.Second
)

type receipt struct {
	ID           string `json:"id"`
	OffsetID     string `json:"offset_id"`
	Broker       string `json:"broker"`
	Queue        int    `json:"queue"`
	Offset       int64  `json:"offset"`
	RecallHandle string `json:"recall_handle,omitempty"`
}

// send goes through the cluster's ports, so that the message meets the checks and
// faults that an application's would. It has a producer of its own, which knows
// nothing of past faults and leaves no connection behind.
func (s *Server) send(r *http.Request) (receipt, error) {
	m, err := readMessage(r)
	if err != nil {
		return receipt{}, err
	}
	p, err := producer.New(
		producer.WithNameServers(s.config.Cluster.NameServers()...), producer.WithDialer(s.dial),
		producer.WithGroup("liftoff-page"), producer.WithTimeout(sendTimeout), producer.WithoutNetpoll())
	if err != nil {
		return receipt{}, err
	}
	defer p.Close(r.Context())
	switch result, err := p.Send(r.Context(), &m); {
	case errors.Is(err, producer.ErrInvalidMessage):
		return receipt{}, badRequestf("%w", err)
	case err != nil:
		return receipt{}, errorf(http.StatusBadGateway, "%w", err)
	default:
		return receipt{result.ID, result.OffsetID, result.Queue.Broker, result.Queue.ID, result.Offset, result.RecallHandle}, nil
	}
}

// dial reaches the brokers directly, whatever address they advertise.
func (s *Server) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, cmp.Or(s.config.Advertised[addr], addr))
}

func readMessage(r *http.Request) (producer.Message, error) {
	line, err := readJSON(r, maxSend)
	if err != nil {
		return producer.Message{}, err
	}
	var addressed struct {
		Topic string `json:"topic"`
	}
	if json.Unmarshal(line, &addressed) != nil || addressed.Topic == "" {
		return producer.Message{}, badRequestf(`the message needs a "topic", as in {"topic": "orders", "body": "A-17"}`)
	}
	m, _, err := lines.NewReader(bytes.NewReader(line), lines.JSON, producer.Message{Topic: addressed.Topic}, maxBody).Next()
	if err != nil {
		return m, badRequestf("%w", err)
	}
	return m, nil
}
