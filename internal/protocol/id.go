package protocol

import (
	"crypto/rand"
	"encoding/binary"
	"sync"
	"time"
)

// IDLength is the length of the ids that an [IDSource] makes.
const IDLength = 32

const (
	idsPerBlock = 64 // divides the range of the counter
	// blockLife is how far the time in an id may lag behind its use.
	blockLife = time.Second
)

// IDSource makes the values of [PropID], in the layout of Java's: 10 bytes
// that name the source, the milliseconds since the month began in local time,
// and a 16-bit counter. It is safe for concurrent use and needs no closing.
//
// Where Java names the source by IP address and process, this one draws at
// random, and draws again whenever the counter wraps. So ids are unique at any
// rate, in any number of containers, and whatever the clock does.
type IDSource struct {
	mu      sync.Mutex // guards all below
	name    [10]byte
	counter uint16
	block   string      // ids not yet handed out, back to back
	expiry  *time.Timer // discards the block, which spares Next the clock
}

// NewIDSource returns a source whose ids differ from those of every other.
func NewIDSource() *IDSource { return new(IDSource) }

// Next returns a new id of 32 upper-case hex digits.
func (s *IDSource) Next() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.block == "" {
		s.refill()
	}
	id := s.block[:IDLength]
	s.block = s.block[IDLength:]
	return id
}

func (s *IDSource) refill() {
	if s.counter == 0 {
		rand.Read(s.name[:])
	}
	now := time.Now()
	month := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location())
	var millis [4]byte
	binary.BigEndian.PutUint32(millis[:], uint32(now.Sub(month).Milliseconds()))
	stem := appendHex(appendHex(make([]byte, 0, IDLength), s.name[:]), millis[:])

	block := make([]byte, 0, idsPerBlock*IDLength)
	for range idsPerBlock {
		block = appendHex(append(block, stem...), []byte{byte(s.counter >> 8), byte(s.counter)})
		s.counter++
	}
	s.block = string(block)

	if s.expiry == nil {
		s.expiry = time.AfterFunc(blockLife, s.discard)
	} else {
		s.expiry.Reset(blockLife)
	}
}

func (s *IDSource) discard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.block = ""
}

// appendHex is hex.AppendEncode in the upper case that RocketMQ's ids use.
func appendHex(dst, src []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range src {
		dst = append(dst, digits[b>>4], digits[b&0xF])
	}
	return dst
}
