package protocol

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
)

// The sizes of an encoded host: an IP address and a 32-bit port.
const (
	hostSizeV4 = 4 + 4
	hostSizeV6 = 16 + 4
)

// AppendOffsetID appends the id that a broker gives a stored message: its own
// address and the message's offset in the commit log, in hex.
func AppendOffsetID(dst []byte, broker netip.AddrPort, offset int64) []byte {
	raw := appendHost(make([]byte, 0, hostSizeV6+8), broker)
	return appendHex(dst, binary.BigEndian.AppendUint64(raw, uint64(offset)))
}

// ParseOffsetID undoes [AppendOffsetID].
func ParseOffsetID(id string) (broker netip.AddrPort, offset int64, err error) {
	raw, err := hex.DecodeString(id)
	if err != nil || len(raw) != hostSizeV4+8 && len(raw) != hostSizeV6+8 {
		return netip.AddrPort{}, 0, fmt.Errorf("%w offset id %.60q: want 32 or 56 hex digits", ErrMalformed, id)
	}
	c := cursor{data: raw}
	return c.host(len(raw) == hostSizeV6+8), c.int64(), nil
}

// isV6 reports whether host needs the long form. An IPv4-mapped one does not.
func isV6(host netip.AddrPort) bool { return host.Addr().Unmap().Is6() }

// appendHost encodes host, and the zero value as 0.0.0.0:0.
func appendHost(dst []byte, host netip.AddrPort) []byte {
	ip := host.Addr().As16()
	if isV6(host) {
		dst = append(dst, ip[:]...)
	} else {
		dst = append(dst, ip[12:]...)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(host.Port()))
}

func (c *cursor) host(v6 bool) netip.AddrPort {
	size := 4
	if v6 {
		size = 16
	}
	ip, _ := netip.AddrFromSlice(c.bytes(size)) // fails only if c has run short
	return netip.AddrPortFrom(ip.Unmap(), uint16(c.int32()))
}
