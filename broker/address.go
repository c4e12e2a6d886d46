package broker

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// advertisedAddr returns the address that routes give for the broker.
func (s *Server) advertisedAddr() string {
	addr := s.config.advertised
	if addr == "" {
		return s.Addr()
	}
	if _, _, err := net.SplitHostPort(addr); err == nil {
		return addr
	}
	return net.JoinHostPort(strings.Trim(addr, "[]"), strconv.Itoa(int(s.host.Addr().Port())))
}

// storeHost returns the address in records and offset ids, which has to be an IP.
func (s *Server) storeHost() netip.AddrPort {
	if s.config.advertised != "" {
		if addr, err := netip.ParseAddrPort(s.advertisedAddr()); err == nil {
			return addr
		}
	}
	return s.host.Addr()
}
