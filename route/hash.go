package route

import (
	"hash/fnv"

	"github.com/liftoff/liftoff/internal/protocol"
)

// KeyHash is a rule that places a sharding key on one of a topic's queues.
// Producers that share keys must share the rule.
type KeyHash int

const (
	// JavaHash places a key where the Java client's SelectMessageQueueByHash
	// places the same String.
	JavaHash KeyHash = iota
	// FNVHash places a key where the official Go client's hash selector does.
	FNVHash
)

// Index returns key's place in a list of n queues. n must be above zero.
func (h KeyHash) Index(key string, n int) int {
	if h == FNVHash {
		sum := fnv.New32a()
		_, _ = sum.Write([]byte(key))
		return int(sum.Sum32() % uint32(n))
	}
	// Java takes the remainder first and drops the sign last.
	index := int(protocol.JavaHash(key)) % n
	return max(index, -index)
}
