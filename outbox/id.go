package outbox

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"time"
)

// newID returns 32 hex digits in the layout of a producer's ids, with 96 random bits.
// Bytes 10 to 13 are the milliseconds since the month began in local time, from which
// RocketMQ's tools work out when to start looking for a message.
func newID() string {
	var id [16]byte
	rand.Read(id[:])
	now := time.Now()
	month := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location())
	binary.BigEndian.PutUint32(id[10:], uint32(now.Sub(month).Milliseconds()))
	return fmt.Sprintf("%X", id)
}
