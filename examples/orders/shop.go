package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/liftoff/liftoff/outbox"
	"github.com/liftoff/liftoff/producer"
)

const (
	ordersTopic    = "orders"
	remindersTopic = "reminders"
	timeToPay      = time.Hour
)

var (
	errNoOrder     = errors.New("there is no such order")
	errOrderExists = errors.New("the order has been placed already")
)

// shop keeps the orders, and sends the messages that follow from them.
type shop struct {
	db         *sql.DB
	box        *outbox.Outbox
	producer   *producer.Producer
	maxBacklog int64
	logger     *slog.Logger
}

func (s *shop) migrate(ctx context.Context) error {
	if err := s.box.Migrate(ctx); err != nil {
		return err
	}
	_, err := s.db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS orders (
		id       TEXT PRIMARY KEY,
		body     BLOB NOT NULL,
		billed   BOOLEAN NOT NULL DEFAULT FALSE,
		paid     BOOLEAN NOT NULL DEFAULT FALSE,
		reminder TEXT NOT NULL DEFAULT '' -- the handle that recalls it
	)`)
	return err
}

// place stores the order and its message, or neither. It needs no broker.
func (s *shop) place(ctx context.Context, id string, body []byte) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after Commit.

	err = tx.QueryRowContext(ctx, "INSERT INTO orders (id, body) VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING id", id, body).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return errOrderExists
	} else if err != nil {
		return err
	}
	if _, err := s.box.Add(ctx, tx, &producer.Message{Topic: ordersTopic, Keys: []string{id}, Body: body}); err != nil {
		return err
	}
	return tx.Commit()
}

// invoice bills an order once, and sets the timer of its reminder. That does not go
// through the outbox, which returns no handle. The consumer retries it instead.
func (s *shop) invoice(ctx context.Context, id string) error {
	var billed, paid bool
	if err := s.db.QueryRowContext(ctx, "SELECT billed FROM orders WHERE id = ?", id).Scan(&billed); err != nil || billed {
		return err
	}
	reminder, err := s.producer.Send(ctx, &producer.Message{Topic: remindersTopic, Body: []byte(id), DeliverAt: time.Now().Add(timeToPay)})
	if err == nil {
		const update = "UPDATE orders SET billed = TRUE, reminder = ? WHERE id = ? AND NOT billed RETURNING paid"
		err = s.db.QueryRowContext(ctx, update, reminder.RecallHandle, id).Scan(&paid)
	}
	// No payment will come to recall this timer. A send that is in doubt has a handle too.
	if err != nil || paid {
		s.recall(ctx, id, reminder.RecallHandle)
	}
	switch {
	case errors.Is(err, sql.ErrNoRows): // Another copy of the order was quicker.
		return nil
	case err == nil:
		s.logger.Info("billed an order", "order", id)
	}
	return err
}

// pay records the payment of an order, and recalls its reminder. It can be repeated.
func (s *shop) pay(ctx context.Context, id string) error {
	var handle string
	err := s.db.QueryRowContext(ctx, "UPDATE orders SET paid = TRUE WHERE id = ? RETURNING reminder", id).Scan(&handle)
	if errors.Is(err, sql.ErrNoRows) {
		return errNoOrder
	} else if err != nil {
		return err
	}
	s.recall(context.WithoutCancel(ctx), id, handle)
	return nil
}

// recall fails nothing else. A recall can always come too late, so whoever reads the
// reminders has to check that the order is still unpaid.
func (s *shop) recall(ctx context.Context, id, handle string) {
	if handle == "" {
		return
	}
	if err := s.producer.Recall(ctx, handle); err != nil && !errors.Is(err, producer.ErrTooLate) {
		s.logger.Warn("a reminder was not recalled", "order", id, "error", err)
	}
}

// ready returns nil while the shop should be given orders. The outbox rides out an
// outage of the cluster, so that counts only once too many are waiting.
func (s *shop) ready(ctx context.Context) error {
	outage := s.producer.Readiness(ordersTopic).Free
	if outage == nil {
		return s.db.PingContext(ctx)
	}
	stats, err := s.box.Stats(ctx)
	if err == nil && stats.Backlog >= s.maxBacklog {
		return fmt.Errorf("%d orders are waiting: %w", stats.Backlog, outage)
	}
	return err
}
