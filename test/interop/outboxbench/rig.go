package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/liftoff/liftoff/outbox"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/test/interop/internal/database"
	"github.com/liftoff/liftoff/test/interop/internal/sink"
)

const (
	topic = "orders"
	keys  = 1000
)

// rig is the database and the broker.
type rig struct {
	server  *database.Server
	db      *sql.DB
	broker  *sink.Sink
	body    []byte
	queries queryCounter
}

type queryCounter struct{ atomic.Int64 }

func (c *queryCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*queryCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func startRig(ctx context.Context) (r *rig, err error) {
	r = &rig{body: make([]byte, 1024)}
	rand.Read(r.body)
	if r.broker, err = sink.Start(sink.Config{}); err != nil {
		return nil, err
	}
	if r.server, err = database.StartPostgres(ctx); err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(r.server.DSN)
	if err != nil {
		return nil, errors.Join(err, r.server.Close())
	}
	config.Tracer = &r.queries
	r.db = stdlib.OpenDB(*config)
	r.db.SetMaxIdleConns(8)
	return r, nil
}

func (r *rig) close() error { return errors.Join(r.db.Close(), r.server.Close()) }

func (r *rig) newProducer(options ...producer.Option) (*producer.Producer, error) {
	return producer.New(append(options, producer.WithNameServers(r.broker.Addr()))...)
}

// fill returns a new outbox with n messages, all of them on disk.
func (r *rig) fill(ctx context.Context, n int, keyed bool) (*outbox.Outbox, error) {
	box, err := outbox.New(r.db, outbox.Postgres)
	if err != nil {
		return nil, err
	}
	_, err = r.db.ExecContext(ctx, "DROP TABLE IF EXISTS liftoff_outbox, liftoff_outbox_meta")
	err = errors.Join(err, box.Migrate(ctx))
	messages := make([]*producer.Message, keys)
	for i := range messages {
		if messages[i] = (&producer.Message{Topic: topic, Body: r.body}); keyed {
			messages[i].ShardingKey = strconv.Itoa(i)
		}
	}
	for ; n > 0 && err == nil; n -= keys {
		_, err = box.AddBatch(ctx, r.db, messages[:min(n, keys)])
	}
	return box, errors.Join(err, r.checkpoint(ctx))
}

func (r *rig) checkpoint(ctx context.Context) error {
	_, err := r.db.ExecContext(ctx, "CHECKPOINT")
	return err
}

// whileRelaying calls do while box is relayed, and returns once the relay has stopped.
func (r *rig) whileRelaying(ctx context.Context, box *outbox.Outbox, do func(context.Context, *producer.Producer) error, options ...producer.Option) error {
	p, err := r.newProducer(options...)
	if err != nil {
		return err
	}
	relaying, stop := context.WithCancel(ctx)
	var (
		relay    sync.WaitGroup
		relayErr error
	)
	relay.Go(func() {
		defer stop()
		relayErr = box.Relay(relaying, p)
	})
	err = do(relaying, p)
	stop()
	relay.Wait()
	return errors.Join(relayErr, err, p.Close(ctx))
}
