package producer_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/liftoff/liftoff/producer"
)

// sender is the part of a producer that an application uses.
type sender interface {
	SendFuture(context.Context, *producer.Message) (*producer.Future, error)
}

// doubtfulSender is a mock whose broker never answers.
type doubtfulSender struct{}

func (doubtfulSender) SendFuture(_ context.Context, m *producer.Message) (*producer.Future, error) {
	future, complete := producer.NewFuture()
	complete(producer.Result{ID: m.ID}, &producer.SendError{Topic: m.Topic, Err: context.DeadlineExceeded, MaybeDelivered: true})
	return future, nil
}

var _ sender = (*producer.Producer)(nil)

func ExampleNewFuture() {
	ctx := context.Background()
	var p sender = doubtfulSender{}

	future, err := p.SendFuture(ctx, &producer.Message{Topic: "orders", Body: []byte("A-17")})
	if err != nil {
		log.Fatal(err)
	}
	_, err = future.Wait(ctx)
	fmt.Println("timed out:", errors.Is(err, context.DeadlineExceeded))
	fmt.Println("maybe delivered:", producer.MaybeDelivered(err))
	fmt.Println("retryable:", producer.Retryable(err))
	// Output:
	// timed out: true
	// maybe delivered: true
	// retryable: true
}
