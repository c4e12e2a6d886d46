package otelliftoff_test

import (
	"database/sql"
	"log"

	"github.com/liftoff/liftoff/otelliftoff"
	"github.com/liftoff/liftoff/outbox"
)

func ExampleOutboxHooks() {
	var db *sql.DB // the application's

	box, err := outbox.New(db, outbox.Postgres, outbox.WithHooks(otelliftoff.OutboxHooks()))
	if err != nil {
		log.Fatal(err)
	}
	registration, err := otelliftoff.ObserveOutbox(box)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = registration.Unregister() }()
}
