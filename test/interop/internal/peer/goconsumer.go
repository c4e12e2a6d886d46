package peer

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
)

type goConsumer struct {
	config   ConsumerConfig
	instance string
	inbox    inbox
	replier  rocketmq.Producer // nil without a ReplyPrefix
	stop     func() error
}

func (goClient) StartConsumer(ctx context.Context, target Target, config ConsumerConfig) (_ Consumer, err error) {
	if err := target.validate(); err != nil {
		return nil, err
	}
	c := &goConsumer{config: config.withDefaults(), instance: newInstanceName()}
	if c.config.Mode == Push && config.Failures > 0 {
		if err := createRetryTopic(ctx, target.admin(), config); err != nil {
			return nil, err
		}
	}
	if config.ReplyPrefix != "" {
		if c.replier, err = startPlainProducer(target, config.Group+"-replier"); err != nil {
			return nil, err
		}
	}

	from := consumer.ConsumeFromFirstOffset
	if config.FromLast {
		from = consumer.ConsumeFromLastOffset
	}
	options := append(consumerOptions(target, config.Group, c.instance),
		consumer.WithConsumeFromWhere(from),
		consumer.WithMaxReconsumeTimes(int32(c.config.MaxRedeliveries)))
	switch c.config.Mode {
	case Push:
		err = c.startListening(options)
	case Ordered:
		err = c.startListening(append(options, consumer.WithConsumerOrder(true)))
	case Broadcast:
		err = c.startListening(append(options, consumer.WithConsumerModel(consumer.BroadCasting)))
	case Pull:
		err = c.startPolling(options)
	default:
		err = fmt.Errorf("unknown consume mode %q", config.Mode)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// createRetryTopic does ahead of time what the first heartbeat would. The client would otherwise
// take up to 50 s to notice that topic, and has no setting to look sooner.
func createRetryTopic(ctx context.Context, client admin.Client, config ConsumerConfig) error {
	hosts, err := client.Route(ctx, config.Topic)
	for _, host := range hosts {
		err = errors.Join(err, client.PutTopic(ctx, host.Addr, admin.Topic{Name: "%RETRY%" + config.Group, Queues: 1}))
	}
	return err
}

func consumerOptions(target Target, group, instance string) []consumer.Option {
	return []consumer.Option{
		consumer.WithNsResolver(primitive.NewPassthroughResolver(target.NameServers)),
		consumer.WithGroupName(group),
		consumer.WithInstance(instance),
		consumer.WithCredentials(target.credentials()),
		consumer.WithTls(target.TLS),
		consumer.WithNamespace(target.Namespace),
		consumer.WithConsumerModel(consumer.Clustering),
	}
}

func (c *goConsumer) selector() consumer.MessageSelector {
	return consumer.MessageSelector{Type: consumer.TAG, Expression: c.config.Tags}
}

func (c *goConsumer) startListening(options []consumer.Option) error {
	push, err := rocketmq.NewPushConsumer(options...)
	if err != nil {
		return err
	}
	if err := push.Subscribe(c.config.Topic, c.selector(), c.listen); err != nil {
		return err
	}
	if err := push.Start(); err != nil {
		return err
	}
	c.stop = push.Shutdown
	return nil
}

// listen gets one message at a time, which is the client's default.
func (c *goConsumer) listen(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	if c.handle(ctx, messages[0]) {
		return consumer.ConsumeSuccess, nil
	}
	if c.config.Mode == Ordered {
		return consumer.SuspendCurrentQueueAMoment, nil
	}
	if concurrent, ok := primitive.GetConcurrentlyCtx(ctx); ok {
		concurrent.DelayLevelWhenNextConsume = 1
	}
	return consumer.ConsumeRetryLater, nil
}

func (c *goConsumer) startPolling(options []consumer.Option) error {
	pull, err := rocketmq.NewPullConsumer(options...)
	if err != nil {
		return err
	}
	if err := pull.Subscribe(c.config.Topic, c.selector()); err != nil {
		return err
	}
	if err := pull.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			batch, err := pull.Poll(ctx, time.Second)
			if err != nil {
				continue // Its only error means that nothing is new.
			}
			for _, m := range batch.GetMsgList() {
				m.Queue = batch.GetMQ()
				c.handle(ctx, m)
			}
			pull.ACK(ctx, batch, consumer.ConsumeSuccess)
		}
	})
	c.stop = func() error {
		cancel()
		polling.Wait()
		return pull.Shutdown()
	}
	return nil
}

// handle records a delivery, answers it if it is a request, and reports whether it succeeded.
func (c *goConsumer) handle(ctx context.Context, m *primitive.MessageExt) bool {
	c.inbox.add(fromGoDelivery(m))
	if int(m.ReconsumeTimes) < c.config.Failures {
		return false
	}
	if c.replier != nil && consumer.GetReplyToClient(m) != "" {
		if err := c.reply(ctx, m); err != nil {
			log.Printf("official Go consumer: reply to %s: %v", m.MsgId, err) // The requester will time out.
		}
	}
	return true
}

func (c *goConsumer) reply(ctx context.Context, request *primitive.MessageExt) error {
	// CreateReplyMessage takes its second argument for properties, and sets no body.
	reply, err := consumer.CreateReplyMessage(request, nil)
	if err != nil {
		return err
	}
	reply.Body = slices.Concat([]byte(c.config.ReplyPrefix), request.Body)
	_, err = c.replier.SendSync(ctx, reply)
	return err
}

func (c *goConsumer) Received() []Received { return c.inbox.all() }

func (c *goConsumer) Close() error {
	var err error
	if c.stop != nil {
		err = c.stop()
	}
	if c.replier != nil {
		err = errors.Join(err, c.replier.Shutdown())
	}
	return errors.Join(err, c.removeLocalOffsets())
}

// removeLocalOffsets removes what a broadcast consumer leaves in the user's home folder. The
// client fixes that place before main starts.
func (c *goConsumer) removeLocalOffsets() error {
	folders, err := filepath.Glob(filepath.Join(os.Getenv("HOME"), ".rocketmq_client_go", "*@"+c.instance))
	for _, folder := range folders {
		err = errors.Join(err, os.RemoveAll(folder))
	}
	return err
}
