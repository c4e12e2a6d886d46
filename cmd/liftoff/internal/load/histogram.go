package load

import (
	"math"
	"math/bits"
	"time"
)

// precision is how many bits of a duration a histogram keeps after the leading one.
const precision = 7

// Histogram counts durations in constant memory, to within 1%. Its zero value is
// empty.
type Histogram struct {
	buckets [(64 - precision) << precision]int64
	count   int64
	longest time.Duration
}

// Add counts d, which must not be negative.
func (h *Histogram) Add(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-precision-1, 0)
	h.buckets[shift<<precision+int(d>>shift)]++
	h.count++
	h.longest = max(h.longest, d)
}

// Quantile returns the duration that a share q of those added did not exceed,
// rounded up, or zero if there are none. Quantile(1) is exact.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := int64(math.Ceil(q * float64(h.count)))
	for i, count := range h.buckets[:] {
		if rank -= count; rank <= 0 {
			shift := max(i>>precision-1, 0)
			return min(time.Duration(i-shift<<precision+1)<<shift-1, h.longest)
		}
	}
	return h.longest
}
