package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const (
	maxFrameSize    = 16 << 20
	binaryFixedSize = 13 // code, language, version, opaque and flag
)

var errMalformed = errors.New("malformed frame")

// A Frame is a view of a received frame, valid until the next read. It decodes only what is asked
// for, and allocates nothing.
type Frame struct {
	Code   int
	Opaque int32
	Flag   int32
	Body   []byte

	isJSON bool
	remark []byte // binary headers only
	fields []byte // the pairs of a binary header, or the whole of a JSON one
}

// A Reader cuts a stream into frames, in one buffer that it reuses.
type Reader struct {
	source io.Reader
	buffer []byte
	unread []byte // part of buffer
}

// NewReader returns a Reader of source.
func NewReader(source io.Reader) *Reader {
	return &Reader{source: source, buffer: make([]byte, 1<<20)}
}

// HasFrame reports whether Next can return without reading.
func (r *Reader) HasFrame() bool {
	return len(r.unread) >= 4 && len(r.unread)-4 >= int(binary.BigEndian.Uint32(r.unread))
}

// Next waits for the next frame.
func (r *Reader) Next() (Frame, error) {
	if err := r.fill(4); err != nil {
		return Frame{}, err
	}
	size := int(binary.BigEndian.Uint32(r.unread))
	if size < 4 || size > maxFrameSize {
		return Frame{}, fmt.Errorf("%w: length %d", errMalformed, size)
	}
	if err := r.fill(4 + size); err != nil {
		return Frame{}, err
	}
	encoding, headerSize := r.unread[4], int(binary.BigEndian.Uint32(r.unread[4:])&0xFFFFFF)
	content := r.unread[8 : 4+size]
	r.unread = r.unread[4+size:]
	if headerSize > len(content) {
		return Frame{}, errMalformed
	}
	header, body := content[:headerSize], content[headerSize:]
	if encoding == encodingJSON {
		return parseJSON(header, body), nil
	}
	return parseBinary(header, body)
}

// fill reads until n bytes are unread.
func (r *Reader) fill(n int) error {
	if len(r.unread) >= n {
		return nil
	}
	if len(r.unread) == 0 || cap(r.unread) < n {
		if len(r.buffer) < n {
			r.buffer = make([]byte, 2*n)
		}
		r.unread = r.buffer[:copy(r.buffer, r.unread)]
	}
	have := len(r.unread)
	got, err := io.ReadAtLeast(r.source, r.unread[have:cap(r.unread)], n-have)
	r.unread = r.unread[:have+got]
	return err
}

// Field returns the value of an extension field, or nil. JSON escapes are left as they are.
func (f *Frame) Field(name string) []byte {
	if f.isJSON {
		return jsonValue(f.fields, name)
	}
	for rest := f.fields; len(rest) > 0; {
		var key, value []byte
		key, rest, _ = cutPrefixed(rest, 2)
		value, rest, _ = cutPrefixed(rest, 4)
		if string(key) == name {
			return value
		}
	}
	return nil
}

// Remark returns the text that explains a response.
func (f *Frame) Remark() string {
	if f.isJSON {
		return string(jsonValue(f.fields, "remark"))
	}
	return string(f.remark)
}

func parseBinary(header, body []byte) (Frame, error) {
	if len(header) < binaryFixedSize {
		return Frame{}, errMalformed
	}
	remark, rest, _ := cutPrefixed(header[binaryFixedSize:], 4)
	fields, _, ok := cutPrefixed(rest, 4)
	if !ok {
		return Frame{}, errMalformed
	}
	return Frame{
		Code:   int(binary.BigEndian.Uint16(header)),
		Opaque: int32(binary.BigEndian.Uint32(header[5:])),
		Flag:   int32(binary.BigEndian.Uint32(header[9:])),
		Body:   body,
		remark: remark,
		fields: fields,
	}, nil
}

// cutPrefixed splits off a value whose length comes first, in width bytes. If b is too short,
// both results are empty.
func cutPrefixed(b []byte, width int) (value, rest []byte, ok bool) {
	if len(b) < width {
		return nil, nil, false
	}
	size := 0
	for _, digit := range b[:width] {
		size = size<<8 | int(digit)
	}
	if b = b[width:]; size > len(b) {
		return nil, nil, false
	}
	return b[:size], b[size:], true
}

func parseJSON(header, body []byte) Frame {
	return Frame{
		Code:   jsonNumber(header, "code"),
		Opaque: int32(jsonNumber(header, "opaque")),
		Flag:   int32(jsonNumber(header, "flag")),
		Body:   body,
		isJSON: true,
		fields: header,
	}
}

// The two functions below search the compact JSON that all RocketMQ peers write. A full decoder
// would make the sink the limit for the clients that send JSON. Extension fields are strings,
// which tells the header's "flag" from the field of that name.

func jsonNumber(text []byte, name string) int {
	for {
		var found bool
		if _, text, found = bytes.Cut(text, []byte(`"`+name+`":`)); !found {
			return 0
		}
		if end := bytes.IndexAny(text, `",}`); end > 0 {
			n, _ := strconv.Atoi(string(text[:end]))
			return n
		}
	}
}

func jsonValue(text []byte, name string) []byte {
	_, text, _ = bytes.Cut(text, []byte(`"`+name+`":"`))
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:i]
		}
	}
	return nil
}
