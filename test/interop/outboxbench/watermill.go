package main

import (
	"context"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	watermillsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/components/forwarder"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/liftoff/liftoff/producer"
)

// liftoffPublisher blocks in Send, since Watermill drops a message once Publish returns.
type liftoffPublisher struct{ producer *producer.Producer }

func (p liftoffPublisher) Publish(topic string, messages ...*message.Message) error {
	for _, m := range messages {
		if _, err := p.producer.Send(m.Context(), &producer.Message{Topic: topic, ID: m.UUID, Body: m.Payload}); err != nil {
			return err
		}
	}
	return nil
}

func (liftoffPublisher) Close() error { return nil }

// drainWatermill returns the messages a second of Watermill's forwarder, which reads
// 1,000 rows at a time, as the database alone does, in place of its default 100.
func (r *rig) drainWatermill(ctx context.Context, n int) (rate float64, err error) {
	const table = "forwarded"
	db, logger := watermillsql.BeginnerFromStdSQL(r.db), watermill.NopLogger{}
	schema := watermillsql.DefaultPostgreSQLSchema{SubscribeBatchSize: 1000}
	subscriber, err := watermillsql.NewSubscriber(db, watermillsql.SubscriberConfig{
		SchemaAdapter: schema, OffsetsAdapter: watermillsql.DefaultPostgreSQLOffsetsAdapter{}, PollInterval: time.Millisecond,
	}, logger)
	if err != nil {
		return 0, err
	}
	publisher, err := watermillsql.NewPublisher(db, watermillsql.PublisherConfig{SchemaAdapter: schema}, logger)
	err = errors.Join(err, subscriber.SubscribeInitialize(table))
	for left := n; left > 0 && err == nil; left -= keys {
		messages := make([]*message.Message, min(left, keys))
		for i := range messages {
			messages[i] = message.NewMessage(watermill.NewUUID(), r.body)
		}
		err = forwarder.NewPublisher(publisher, forwarder.PublisherConfig{ForwarderTopic: table}).Publish(topic, messages...)
	}
	if err = errors.Join(err, r.checkpoint(ctx)); err != nil {
		return 0, err
	}

	p, err := r.newProducer()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, p.Close(ctx)) }()
	f, err := forwarder.NewForwarder(subscriber, liftoffPublisher{p}, logger, forwarder.Config{ForwarderTopic: table})
	if err != nil {
		return 0, err
	}
	running, stop := context.WithCancelCause(ctx)
	start := time.Now()
	go func() { stop(f.Run(running)) }()
	if awaitSent(running, p, n) != nil {
		return 0, context.Cause(running)
	}
	return float64(n) / time.Since(start).Seconds(), f.Close()
}
