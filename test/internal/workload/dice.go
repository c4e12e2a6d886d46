package workload

import (
	"context"
	"math/rand/v2"
	"time"
)

// Dice make one goroutine's choices.
type Dice struct{ *rand.Rand }

// NewDice returns the dice of one of a seed's streams.
func NewDice(seed uint64, stream int) Dice { return Dice{rand.New(rand.NewPCG(seed, uint64(stream)))} }

// OneIn returns true once in n times.
func (d Dice) OneIn(n int) bool { return d.IntN(n) == 0 }

// UpTo returns a duration below limit.
func (d Dice) UpTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

// Pick returns one of the choices.
func Pick[T any](d Dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// Pause paces a schedule. Nothing is expected to have happened when it returns.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
