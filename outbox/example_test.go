package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	_ "modernc.org/sqlite"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/outbox"
	"github.com/liftoff/liftoff/producer"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func openOutbox(ctx context.Context) (*sql.DB, *outbox.Outbox) {
	db := must(sql.Open("sqlite", ":memory:"))
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	box := must(outbox.New(db, outbox.SQLite))
	check(box.Migrate(ctx))
	return db, box
}

func ExampleOutbox_Parked() {
	ctx, cancel := context.WithCancel(context.Background())
	db, box := openOutbox(ctx)
	defer db.Close()
	cluster := must(embedded.Start())
	defer cluster.Close()
	p := must(producer.New(producer.WithNameServers(cluster.NameServers()...), producer.WithMaxMessageSize(4)))
	defer p.Close(ctx)
	defer cancel()
	go func() { _ = box.Relay(ctx, p) }()
	must(box.Add(ctx, db, &producer.Message{Topic: "orders", ID: "A-17", Body: []byte("too large")}))
	for must(box.Stats(ctx)).Parked == 0 {
		time.Sleep(10 * time.Millisecond)
	}

	for m, err := range box.Parked(ctx) {
		check(err)
		fmt.Println(m.ID, m.Reason)
		check(box.Discard(ctx, m.ID)) // or box.Retry
	}
	// Output: A-17 invalid message: Body: it has 9 bytes, and must have 1 to 4
}

func ExampleOutbox_LocalTransaction() {
	ctx := context.Background()
	db, box := openOutbox(ctx)
	defer db.Close()
	must(db.ExecContext(ctx, "CREATE TABLE orders (item TEXT)"))
	cluster := must(embedded.Start(embedded.WithTopic("orders", 1)))
	defer cluster.Close()
	m := &producer.Message{Topic: "orders", Body: []byte("tea"), Timeout: time.Minute}

	p, err := producer.New(
		producer.WithNameServers(cluster.NameServers()...),
		producer.WithGroup("checkout"),
		producer.WithTransactionChecker(box.CheckTransaction, "orders"),
	)
	check(err)
	defer p.Close(ctx)

	result, err := p.SendInTransaction(ctx, m, box.LocalTransaction(func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO orders (item) VALUES ('tea')")
		return err
	}))
	fmt.Println(result.Decision, err)
	// Output: commit <nil>
}
