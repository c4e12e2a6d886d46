package producer

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// Request sends m and returns a consumer's reply to it, or a [*SendError]. One
// budget, that of [Producer.Send], covers both. A reply that comes later is dropped.
//
// The consumer answers with its client's own means, such as Java's
// MessageUtil.createReplyMessage.
func (p *Producer) Request(ctx context.Context, m *Message) (*Message, error) {
	v := p.newEnvelope(m, ModeRequest)
	start, correlation := v.start, p.ids.Next()
	extra := protocol.AppendProperty(nil, protocol.PropCorrelationID, correlation)
	extra = protocol.AppendProperty(extra, protocol.PropReplyTo, p.cluster.clientID)
	extra = protocol.AppendProperty(extra, protocol.PropTTL, strconv.FormatInt(v.budget.Milliseconds(), 10))
	err := p.pack(ctx, v, m, extra)
	if err == nil && !p.dialogs.TryAcquire(1) {
		err = ErrClosed
	}
	if err != nil {
		_, err = p.launch(ctx, v, err).conclude()
		return nil, err
	}
	defer p.dialogs.Release(1)

	ctx, cancel := context.WithDeadline(ctx, v.deadline())
	defer cancel()
	replied := p.replies.expect(correlation)
	defer p.replies.forget(correlation)
	p.registerForReplies(ctx, m.Topic)

	f := p.launch(ctx, v, nil)
	pushed, err := p.awaitReply(ctx, f, replied)
	var reply *Message
	if pushed != nil {
		reply, err = pushed.message(p.config.namespace)
		f.outcome.err = nil
	}
	if err != nil {
		f.outcome.err = &SendError{Topic: m.Topic, Elapsed: time.Since(start), Err: fmt.Errorf("no reply: %w", err), maybeStored: true}
	}
	_, err = f.conclude()
	return reply, err
}

// registerForReplies registers with every broker that a consumer may reply to,
// which is any of the topic's clusters. A route that fails is the send's to report.
func (p *Producer) registerForReplies(ctx context.Context, topic string) {
	r, err := p.cluster.routes.Get(ctx, topic)
	if err != nil {
		return
	}
	p.registrar.keep(topic)
	brokers := masters(r)
	for _, cluster := range r.Clusters {
		lookup, cancel := context.WithTimeout(ctx, registrationPatience)
		if r, err := p.cluster.routes.Get(lookup, protocol.ReplyTopic(cluster)); err == nil {
			p.registrar.keep(protocol.ReplyTopic(cluster))
			brokers = append(brokers, masters(r)...)
		}
		cancel()
	}
	p.registrar.await(ctx, brokers)
}

// awaitReply leaves f done. It returns neither reply nor error if the send failed.
func (p *Producer) awaitReply(ctx context.Context, f *Future, replied <-chan *pushedReply) (*pushedReply, error) {
	select {
	case reply := <-replied: // it proves the delivery that the broker has yet to confirm
		f.end(func(v *envelope) { p.engine.finish(v, &outcome{result: Result{Offset: -1}}) })
		return reply, nil
	case <-f.done:
	case <-ctx.Done():
		f.await(ctx)
	}
	if f.outcome.receipt == nil {
		return nil, nil
	}
	select {
	case reply := <-replied:
		return reply, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-p.alive.Done():
		return nil, ErrClosed
	}
}

// pushedReply is a reply as it came, for its requester to decompress.
type pushedReply struct {
	topic         string
	flag, sysFlag int32
	body          []byte
	properties    map[string]string
}

func (r *pushedReply) message(namespace string) (*Message, error) {
	body, err := protocol.DecompressReply(r.sysFlag, r.body, maxReceivedBody)
	if err != nil {
		return nil, err
	}
	return receivedMessage(protocol.WithoutNamespace(namespace, r.topic), r.flag, body, r.properties), nil
}

// replies matches the replies that brokers push with the requests that wait.
type replies struct {
	mu      sync.Mutex
	waiting map[string]chan *pushedReply // by correlation id
}

func (r *replies) expect(correlation string) <-chan *pushedReply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = make(map[string]chan *pushedReply)
	}
	r.waiting[correlation] = make(chan *pushedReply, 1)
	return r.waiting[correlation]
}

// forget returns where the reply was to go, or nil if that is already forgotten.
func (r *replies) forget(correlation string) chan<- *pushedReply {
	r.mu.Lock()
	defer r.mu.Unlock()
	waiter := r.waiting[correlation]
	delete(r.waiting, correlation)
	return waiter
}

// receive runs on a connection's reader. A late reply is no fault of its sender's,
// so it is acknowledged too.
func (r *replies) receive(request *remoting.Request) {
	header, err := protocol.ParsePushReplyRequest(request.Fields)
	if err != nil {
		request.Fail(err)
		return
	}
	request.Reply(&remoting.Frame{Code: protocol.Success})
	properties := protocol.ParseProperties(header.Properties)
	if waiter := r.forget(properties[protocol.PropCorrelationID]); waiter != nil {
		waiter <- &pushedReply{header.Topic, header.Flag, header.SysFlag, request.Body, properties}
	}
}
