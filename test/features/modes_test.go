package features_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"

	"github.com/liftoff/liftoff/producer"
)

// modes are the entries of a table whose body takes a [producer.Mode].
var modes = []TableEntry{
	Entry("Send", producer.ModeSync),
	Entry("SendAsync", producer.ModeAsync),
	Entry("SendFuture", producer.ModeFuture),
	Entry("SendOneway", producer.ModeOneway),
	Entry("SendBatch", producer.ModeBatch),
	Entry("SendInTransaction", producer.ModeTransaction),
	Entry("Request", producer.ModeRequest),
}

// sendBy sends m with the method of mode, and waits for its outcome.
func sendBy(ctx context.Context, mode producer.Mode, p *producer.Producer, m *producer.Message) error {
	switch mode {
	case producer.ModeAsync:
		done := make(chan error, 1)
		if err := p.SendAsync(ctx, m, func(_ producer.Result, err error) { done <- err }); err != nil {
			return err
		}
		return <-done
	case producer.ModeFuture:
		f, err := p.SendFuture(ctx, m)
		if err != nil {
			return err
		}
		return errorOf(f.Wait(ctx))
	case producer.ModeOneway:
		return p.SendOneway(ctx, m)
	case producer.ModeBatch:
		return errorOf(p.SendBatch(ctx, []*producer.Message{m}))
	case producer.ModeTransaction:
		return errorOf(p.SendInTransaction(ctx, m, deciding(producer.Commit)))
	case producer.ModeRequest:
		return errorOf(p.Request(ctx, m))
	default:
		return errorOf(p.Send(ctx, m))
	}
}
