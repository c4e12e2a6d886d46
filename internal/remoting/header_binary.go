package remoting

import (
	"encoding/binary"
	"errors"
)

// fixedHeaderSize covers code, language, version, opaque and flag.
const fixedHeaderSize = 2 + 1 + 2 + 4 + 4

var errShortHeader = errors.New("binary header is cut short")

func appendBinaryHeader(dst []byte, f *Frame) []byte {
	be := binary.BigEndian
	dst = be.AppendUint16(dst, uint16(f.Code))
	dst = append(dst, byte(f.Language))
	dst = be.AppendUint16(dst, uint16(f.Version))
	dst = be.AppendUint32(dst, uint32(f.Opaque))
	dst = be.AppendUint32(dst, uint32(f.Flag))
	dst = append(be.AppendUint32(dst, uint32(len(f.Remark))), f.Remark...)

	dst = be.AppendUint32(dst, 0)
	start := len(dst)
	for _, field := range f.Fields {
		dst = append(be.AppendUint16(dst, uint16(len(field.Key))), field.Key...)
		dst = append(be.AppendUint32(dst, uint32(len(field.Value))), field.Value...)
	}
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func decodeBinaryHeader(data []byte, f *Frame) error {
	if len(data) < fixedHeaderSize {
		return errShortHeader
	}
	be := binary.BigEndian
	f.Code = int(int16(be.Uint16(data)))
	f.Language = Language(data[2])
	f.Version = int(int16(be.Uint16(data[3:])))
	f.Opaque = int32(be.Uint32(data[5:]))
	f.Flag = int32(be.Uint32(data[9:]))

	header := sizedStrings{rest: string(data[fixedHeaderSize:])} // one copy backs every string
	f.Remark = header.next(4)
	pairs := sizedStrings{rest: header.next(4)}
	if pairs.rest == "" {
		f.Fields = nil
	}
	for pairs.rest != "" {
		if len(f.Fields) == maxFields {
			return errTooManyFields
		}
		f.Fields = append(f.Fields, Field{Key: pairs.next(2), Value: pairs.next(4)})
	}
	if header.short || pairs.short {
		return errShortHeader
	}
	return nil
}

// sizedStrings reads strings that each follow their length.
type sizedStrings struct {
	rest  string
	short bool // a length pointed past the end
}

func (s *sizedStrings) next(width int) string {
	var size uint64
	for i := range min(width, len(s.rest)) {
		size = size<<8 | uint64(s.rest[i])
	}
	end := uint64(width) + size
	if end > uint64(len(s.rest)) {
		*s = sizedStrings{short: true}
		return ""
	}
	text := s.rest[width:end]
	s.rest = s.rest[end:]
	return text
}
