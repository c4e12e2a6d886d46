package producer

import (
	"sync"

	"github.com/liftoff/liftoff/internal/protocol"
)

// Codec is a way to compress bodies; see [WithCompression].
type Codec int

const (
	// NoCompression sends every body as it is.
	NoCompression Codec = iota
	// Zlib is read by every consumer.
	Zlib
	// LZ4 needs Java consumers from 4.9.4. The official Go consumer hands such a
	// body to the application still compressed, with no error.
	LZ4
	// Zstd has the same limits as LZ4.
	Zstd
)

// compressor turns a body into a batch entry, compressed where that pays.
type compressor struct {
	codec   *protocol.Compressor // nil for none
	sysFlag int32
	minSize int
	scratch sync.Pool // of *[]byte
}

func newCompressor(codec Codec, minSize int) *compressor {
	c := &compressor{minSize: minSize, scratch: sync.Pool{New: func() any { return new([]byte) }}}
	if wire, ok := map[Codec]protocol.Codec{Zlib: protocol.Zlib, LZ4: protocol.LZ4, Zstd: protocol.Zstd}[codec]; ok {
		c.codec, c.sysFlag = protocol.NewCompressor(wire), wire.SysFlag()
	}
	return c
}

// pack makes m's entry v's data, and returns its body's sysFlag.
func (c *compressor) pack(v *envelope, m *Message, properties []byte) (sysFlag int32) {
	body := m.Body
	if c.codec != nil && len(body) >= c.minSize {
		packed := c.scratch.Get().(*[]byte)
		defer c.scratch.Put(packed)
		if *packed = c.codec.Append((*packed)[:0], body); len(*packed) < len(body) {
			body, sysFlag = *packed, c.sysFlag
		}
	}
	v.reserve(protocol.EntryOverhead + len(body) + len(properties))
	v.data = protocol.AppendEntry(v.data, m.Flag, body, properties)
	return sysFlag
}
