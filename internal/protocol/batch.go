package protocol

import (
	"encoding/binary"
	"fmt"
)

const (
	// EntryOverhead is what a batch entry takes beyond its body and properties.
	EntryOverhead = 22
	// MaxBatchEntries is the most entries that a 5.x broker counts correctly.
	MaxBatchEntries = 32767
)

// Entry is one message of a batch. The body of a batch is entries back to back.
type Entry struct {
	Flag       int32
	Body       []byte
	Properties []byte
}

// AppendEntry appends one entry. The caller keeps properties within
// [MaxPropertiesSize].
func AppendEntry(dst []byte, flag int32, body, properties []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(EntryOverhead+len(body)+len(properties)))
	dst = binary.BigEndian.AppendUint64(dst, 0) // magic and CRC, which the broker fills in
	dst = binary.BigEndian.AppendUint32(dst, uint32(flag))
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(body)))
	dst = append(dst, body...)
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(properties)))
	return append(dst, properties...)
}

// NextEntry decodes the first entry of data, whose memory it shares, and
// returns what follows. Like a broker, it ignores the entry's own size field.
func NextEntry(data []byte) (e Entry, rest []byte, err error) {
	c := cursor{data: data}
	c.bytes(12) // size, magic and CRC
	e.Flag = c.int32()
	e.Body = c.bytes(int(c.int32()))
	e.Properties = c.bytes(int(c.int16()))
	if c.short {
		return Entry{}, nil, fmt.Errorf("%w batch: an entry does not fit the %d bytes left", ErrMalformed, len(data))
	}
	return e, c.data, nil
}
