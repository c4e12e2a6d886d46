package route

import (
	"hash/fnv"
	"unicode/utf16"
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
	index := int(javaHashCode(key)) % n
	return max(index, -index)
}

func javaHashCode(s string) int32 {
	var hash int32
	for _, r := range s {
		if utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			hash = 31*hash + high
		}
		hash = 31*hash + r
	}
	return hash
}
