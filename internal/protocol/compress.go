package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// ErrBodyTooLarge reports a body that decompresses to more than was allowed.
var ErrBodyTooLarge = errors.New("decompressed body is too large")

// Codec is a way to compress a body.
type Codec int

// The codecs. Every client reads Zlib; the others need Java 4.9.4 or later.
const (
	Zlib Codec = iota
	LZ4
	Zstd
)

// The codecs within [CodecMask]. Old clients leave it zero, which means zlib.
const (
	lz4Bits  = 0x100
	zstdBits = 0x200
	zlibBits = 0x300
)

// SysFlag returns the bits that mark a body as compressed with c.
func (c Codec) SysFlag() int32 {
	switch c {
	case LZ4:
		return FlagCompressed | lz4Bits
	case Zstd:
		return FlagCompressed | zstdBits
	default:
		return FlagCompressed | zlibBits
	}
}

// Compressor compresses bodies with one codec, at a level that favours speed.
// It is safe for concurrent use, starts no goroutine and needs no closing.
type Compressor struct {
	codec    Codec
	encoders sync.Pool // of *encoder
}

// encoder is a codec's state, which is costly to make, and its destination.
type encoder struct {
	stream stream
	out    appender
}

type stream interface {
	io.WriteCloser
	Reset(io.Writer)
}

type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

// NewCompressor returns a compressor for c.
func NewCompressor(c Codec) *Compressor { return &Compressor{codec: c} }

// Append appends the compressed form of body, which may be the longer one.
func (c *Compressor) Append(dst, body []byte) []byte {
	e, ok := c.encoders.Get().(*encoder)
	if !ok {
		e = &encoder{stream: c.codec.newStream()}
	}
	e.out = dst
	e.stream.Reset(&e.out)
	_, _ = e.stream.Write(body) // only the destination could fail, and it cannot
	_ = e.stream.Close()
	dst, e.out = e.out, nil
	c.encoders.Put(e)
	return dst
}

// newStream drops errors because they can only be about these constant options.
func (c Codec) newStream() stream {
	switch c {
	case LZ4:
		// Blocks are independent, the only kind that lz4-java reads. Small
		// ones spare both ends a buffer of 4 MiB for each message.
		w := lz4.NewWriter(nil)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
		return w
	case Zstd:
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return w
	default:
		w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
		return w
	}
}

// Decompress returns a body as its producer wrote it: body itself unless
// sysFlag marks it as compressed. It stops with [ErrBodyTooLarge] once it has
// produced more than limit bytes.
func Decompress(sysFlag int32, body []byte, limit int) ([]byte, error) {
	if sysFlag&FlagCompressed == 0 {
		return body, nil
	}
	if len(body) == 0 { // which LZ4 and zstd would take for a stream of no frames
		return nil, fmt.Errorf("%w compressed body: it is empty", ErrMalformed)
	}
	r, err := newDecoder(sysFlag, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%w compressed body: %w", ErrMalformed, err)
	}
	defer r.Close()

	plain, err := io.ReadAll(io.LimitReader(r, int64(limit)))
	if err == nil {
		// Reading on finds either an excess or the end, with its checksum.
		var excess int64
		if excess, err = io.Copy(io.Discard, io.LimitReader(r, 1)); excess > 0 {
			return nil, fmt.Errorf("%w: the limit is %d bytes", ErrBodyTooLarge, limit)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w compressed body: %w", ErrMalformed, err)
	}
	return plain, nil
}

// DecompressReply is [Decompress] for the body of a reply. The official Go client
// marks a large one as zlib and then sends it plain.
func DecompressReply(sysFlag int32, body []byte, limit int) ([]byte, error) {
	plain, err := Decompress(sysFlag, body, limit)
	if codec := sysFlag & CodecMask; errors.Is(err, ErrMalformed) && (codec == 0 || codec == zlibBits) {
		return body, nil
	}
	return plain, err
}

func newDecoder(sysFlag int32, src io.Reader) (io.ReadCloser, error) {
	switch sysFlag & CodecMask {
	case 0, zlibBits:
		return zlib.NewReader(src)
	case lz4Bits:
		return io.NopCloser(lz4.NewReader(src)), nil
	case zstdBits:
		// The window is allocated on the frame's word. 128 MiB is what
		// zstd's highest level asks for, and what its own decoder allows.
		r, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return r.IOReadCloser(), nil
	default:
		return nil, fmt.Errorf("unknown codec %#x", sysFlag&CodecMask)
	}
}
