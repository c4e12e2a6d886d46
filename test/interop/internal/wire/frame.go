// Package wire reads and writes remoting frames for the harness and the benchmark. It shares no
// code with liftoff, so that the instrument does not inherit the mistakes of what it measures.
package wire

import (
	"encoding/binary"
	"encoding/json"
)

// Request codes.
const (
	SendMessage      = 10
	QueryOffset      = 14
	CreateTopic      = 17
	GetMaxOffset     = 30
	Heartbeat        = 34
	UnregisterClient = 35
	PutKVConfig      = 100
	GetRoute         = 105
	GetClusterInfo   = 106
	SendMessageV2    = 310
	SendBatch        = 320
)

// Response codes.
const (
	Success       = 0
	SystemBusy    = 2
	NotSupported  = 3
	TopicNotExist = 17
	GoAway        = 1500
)

// Bits of [Header.Flag].
const (
	FlagResponse = 1
	FlagOneway   = 2
)

// Version is the protocol version of RocketMQ 5.3.3, which is new enough to be told [GoAway].
const Version = 479

const (
	encodingJSON   = 0
	encodingBinary = 1
	languageGo     = 9
)

// A Header is the part of a frame before its body.
type Header struct {
	Code    int               `json:"code"`
	Version int               `json:"version"`
	Opaque  int32             `json:"opaque"`
	Flag    int32             `json:"flag"`
	Remark  string            `json:"remark,omitempty"`
	Fields  map[string]string `json:"extFields,omitempty"`
}

// AppendJSON appends a frame with a JSON header, up to the body. The caller must follow it with
// bodySize bytes.
func (h *Header) AppendJSON(dst []byte, bodySize int) []byte {
	text, _ := json.Marshal(struct { // Numbers and strings always encode.
		*Header
		Language string `json:"language"`
	}{h, "GO"})
	dst = binary.BigEndian.AppendUint32(dst, uint32(4+len(text)+bodySize))
	dst = binary.BigEndian.AppendUint32(dst, encodingJSON<<24|uint32(len(text)))
	return append(dst, text...)
}

// AppendBinary is like [Header.AppendJSON] with a binary header.
func (h *Header) AppendBinary(dst []byte, bodySize int) []byte {
	fieldsSize := 0
	for name, value := range h.Fields {
		fieldsSize += 2 + len(name) + 4 + len(value)
	}
	size := binaryFixedSize + 4 + len(h.Remark) + 4 + fieldsSize

	dst = binary.BigEndian.AppendUint32(dst, uint32(4+size+bodySize))
	dst = binary.BigEndian.AppendUint32(dst, encodingBinary<<24|uint32(size))
	dst = binary.BigEndian.AppendUint16(dst, uint16(h.Code))
	dst = append(dst, languageGo)
	dst = binary.BigEndian.AppendUint16(dst, uint16(h.Version))
	dst = binary.BigEndian.AppendUint32(dst, uint32(h.Opaque))
	dst = binary.BigEndian.AppendUint32(dst, uint32(h.Flag))
	dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(h.Remark))), h.Remark...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(fieldsSize))
	for name, value := range h.Fields {
		dst = append(binary.BigEndian.AppendUint16(dst, uint16(len(name))), name...)
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
	}
	return dst
}
