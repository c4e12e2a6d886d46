package producer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// Recall withdraws a message that was sent with DeliverAt and is not yet due, by
// its [Result.RecallHandle], which may be another producer's. It makes one attempt,
// within [WithTimeout], and may safely be repeated.
//
// Brokers have recall from 5.3.2, once recallMessageEnable is set; older ones give
// [ErrUnsupported]. A refusal is a [*BrokerError].
func (p *Producer) Recall(ctx context.Context, handle string) error {
	ctx, cancel, err := p.bound(ctx)
	if err == nil {
		defer cancel()
		err = p.blameClose(p.recall(ctx, strings.TrimSpace(handle)))
	}
	if err != nil {
		return fmt.Errorf("recall: %w", err)
	}
	return nil
}

func (p *Producer) recall(ctx context.Context, handle string) error {
	h, err := protocol.ParseRecallHandle(handle)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidMessage, err)
	}
	topic := p.cluster.Plain(h.Topic)
	r, err := p.route(ctx, topic)
	if err != nil {
		return err
	}
	broker := remoting.Endpoint{Name: h.Broker, Addr: r.Masters[h.Broker]}
	if broker.Addr == "" {
		return fmt.Errorf("%w: the route of %q has no broker %.140q", ErrNoRoute, topic, h.Broker)
	}
	response, err := p.cluster.Call(ctx, broker, &remoting.Frame{
		Code:   protocol.RecallMessage,
		Fields: protocol.RecallRequest{Group: p.registrar.group, Topic: h.Topic, Broker: h.Broker, Handle: handle}.Fields(),
	})
	if err != nil {
		return fmt.Errorf("%q at %s: %w", broker.Name, broker.Addr, err)
	}
	p.tracer.record(&protocol.RecallTrace{
		At:        time.Now().UnixMilli(),
		Region:    response.Fields.Get(protocol.PropRegion),
		Group:     p.config.group,
		Topic:     topic,
		MessageID: h.MessageID,
		Success:   true,
	}, h.MessageID, "")
	return nil
}
