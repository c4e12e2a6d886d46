package session

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// maxRequests is how many requests one job has under way at one broker.
const maxRequests = 8

// Each calls do for each number below n, several at a time. The first error ends
// the context of the other calls, and is returned.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxRequests)
	for i := range n {
		calls.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return calls.Wait()
}
