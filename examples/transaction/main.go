// Transaction ties messages to the writes of a database, on a cluster that it
// starts itself. One order is committed and one rolled back. Then the shop goes
// down before it tells the broker about a third, and its next process answers the
// broker's check.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

const topic = "orders"

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	err := run(ctx, os.Stdout)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	cluster, err := embedded.Start(embedded.WithTopic(topic, 1))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	db := new(database)

	p, err := startShop(cluster.NameServers(), db)
	if err != nil {
		return err
	}
	if err := errors.Join(takeOrders(ctx, out, p, db), p.Close(ctx)); err != nil {
		return err
	}
	printDelivered(out, cluster)

	fmt.Fprintln(out, "\nThe shop restarts, and sends nothing.")
	if p, err = startShop(cluster.NameServers(), db); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close(ctx)) }()
	if err := awaitCheck(ctx, cluster); err != nil {
		return err
	}
	printDelivered(out, cluster)
	return nil
}

func startShop(nameServers []string, db *database) (*producer.Producer, error) {
	// The broker asks about a message whose decision it never got. If a local
	// transaction could still be running by then, answer Unknown until it cannot.
	check := func(_ context.Context, m *producer.Message) (producer.Decision, error) {
		if db.has(m.ID) {
			return producer.Commit, nil
		}
		return producer.Rollback, nil
	}
	return producer.New(
		producer.WithNameServers(nameServers...),
		producer.WithGroup("checkout"),
		producer.WithTransactionChecker(check, topic),
	)
}

func takeOrders(ctx context.Context, out io.Writer, p *producer.Producer, db *database) error {
	for _, item := range []string{"tea", "ambrosia", "coffee"} {
		m := &producer.Message{Topic: topic, Body: []byte(item)}
		tx, err := p.SendInTransaction(ctx, m, func(_ context.Context, half producer.Result) (producer.Decision, error) {
			if !db.insertOrder(item, half.ID) {
				return producer.Rollback, nil
			}
			if item == "coffee" { // to the broker, this is a crash after the write
				return producer.Unknown, nil
			}
			return producer.Commit, nil
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%-8s  %v\n", item, tx.Decision)
	}
	return nil
}

// awaitCheck skips the time between the broker's checks, until one is answered.
func awaitCheck(ctx context.Context, cluster *embedded.Cluster) error {
	for patience := 100 * time.Millisecond; ; patience *= 2 {
		cluster.Advance(time.Minute)
		wait, cancel := context.WithTimeout(ctx, patience)
		_, err := cluster.WaitMessages(wait, topic, 2)
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
}

func printDelivered(out io.Writer, cluster *embedded.Cluster) {
	fmt.Fprint(out, "Consumers see:")
	for _, m := range cluster.Messages(topic) {
		fmt.Fprintf(out, " %s", m.Body)
	}
	fmt.Fprintln(out)
}

// database stands for the shop's. It writes each order together with the id of
// its message, which is what lets any later process answer a check.
type database struct {
	orders sync.Map // items by message id
}

func (db *database) insertOrder(item, messageID string) (inStock bool) {
	if item == "ambrosia" {
		return false
	}
	db.orders.Store(messageID, item)
	return true
}

func (db *database) has(messageID string) bool {
	_, found := db.orders.Load(messageID)
	return found
}
