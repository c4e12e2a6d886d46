package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite"

	"github.com/liftoff/liftoff/outbox"
	"github.com/liftoff/liftoff/producer"
)

const topic = "orders"

var errOutOfStock = errors.New("out of stock")

// runShop takes an order for each line of in, and answers on out.
func runShop(ctx context.Context, file string, in io.Reader, out io.Writer) (err error) {
	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS orders (item TEXT)"); err != nil {
		return err
	}
	p, err := producer.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close(ctx)) }()

	box, err := outbox.New(db, outbox.SQLite)
	if err != nil {
		return err
	}
	if err := box.Migrate(ctx); err != nil {
		return err
	}
	relaying, stop := context.WithCancel(ctx)
	var relay errgroup.Group
	relay.Go(func() error { return box.Relay(relaying, p) })

	orders := bufio.NewScanner(in)
	for orders.Scan() {
		if err := takeOrder(ctx, db, box, orders.Text()); err != nil {
			fmt.Fprintln(out, "rolled back:", err)
		} else {
			fmt.Fprintln(out, "committed")
		}
	}
	stop()
	return errors.Join(orders.Err(), relay.Wait())
}

func takeOrder(ctx context.Context, db *sql.DB, box *outbox.Outbox, item string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It has no effect after a commit.

	if _, err := tx.ExecContext(ctx, "INSERT INTO orders (item) VALUES (?)", item); err != nil {
		return err
	}
	if _, err := box.Add(ctx, tx, &producer.Message{Topic: topic, ShardingKey: "customer-7", Body: []byte(item)}); err != nil {
		return err
	}
	if item == "ambrosia" {
		return errOutOfStock
	}
	return tx.Commit()
}
