package main

import (
	"math"
	"os"
	"runtime/debug"
)

// limitMemory keeps the process near what its brokers may hold, where the garbage
// collector would otherwise let it grow to twice that. GOMEMLIMIT overrides it.
func (c *serveCommand) limitMemory() {
	const (
		headroom = 1.35     // for garbage, so that collecting it stays cheap
		baseline = 40 << 20 // for connections and frames under way
	)
	limit := headroom*float64(c.Memory)*float64(c.Brokers) + baseline
	if os.Getenv("GOMEMLIMIT") == "" && limit < math.MaxInt64 {
		debug.SetMemoryLimit(int64(limit))
	}
}
