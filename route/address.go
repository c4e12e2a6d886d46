package route

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const defaultPort = "9876"

// ParseNameServers turns lists of nameserver addresses, as people type them,
// into distinct host:port addresses in the order given.
//
// Entries are separated by semicolons, commas or white space. Each is a host
// name or an IP address, with port 9876 unless it has one. A leading "http://"
// is dropped, as the Java client drops it. An error names the bad entry.
func ParseNameServers(lists ...string) ([]string, error) {
	var addrs []string
	for entry := range strings.FieldsFuncSeq(strings.Join(lists, ";"), isSeparator) {
		addr, err := parseAddress(entry)
		if err != nil {
			return nil, fmt.Errorf("nameserver address %q: %w", entry, err)
		}
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if len(addrs) == 0 {
		return nil, errors.New("no nameserver address is given")
	}
	return addrs, nil
}

// isSeparator includes the full-width forms that Chinese keyboards type, and the
// quotes and byte order mark that an env file may leave in a value.
func isSeparator(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune(";,；，\"'\ufeff", r)
}

func parseAddress(entry string) (string, error) {
	entry = strings.ReplaceAll(entry, "：", ":")
	if scheme, rest, ok := strings.Cut(entry, "://"); ok && strings.EqualFold(scheme, "http") {
		entry = rest
	}
	entry = strings.TrimSuffix(entry, "/")
	if strings.Contains(entry, "/") {
		return "", errors.New("want host:port, not a URL")
	}
	host, port, err := splitAddress(entry)
	if err != nil {
		return "", err
	}
	if !isPort(port) {
		return "", errors.New("the port must be a number from 1 to 65535")
	}
	if !isIP(host) { // whose zone, unlike a name, is case-sensitive
		if host = strings.ToLower(host); !isHostName(host) {
			return "", errors.New("the host is neither a name nor an IP address")
		}
	}
	return net.JoinHostPort(host, port), nil
}

func splitAddress(entry string) (host, port string, err error) {
	if strings.HasPrefix(entry, "[") {
		if strings.HasSuffix(entry, "]") {
			entry += ":" + defaultPort
		}
		return net.SplitHostPort(entry)
	}
	colon := strings.LastIndexByte(entry, ':')
	if colon < 0 {
		return entry, defaultPort, nil
	}
	host, port = entry[:colon], entry[colon+1:]
	switch {
	case !isIP(entry):
		return host, port, nil
	case isIP(host) && isPort(port):
		return "", "", fmt.Errorf("its end may be a port or part of the IPv6 address: write [%s]:%s or [%s]", host, port, entry)
	default:
		return entry, defaultPort, nil
	}
}

func isPort(s string) bool {
	port, err := strconv.ParseUint(s, 10, 16)
	return err == nil && port > 0
}

func isIP(s string) bool {
	_, err := netip.ParseAddr(s)
	return err == nil
}

// isHostName wants a letter, so that a stray port or a mistyped IPv4 address is
// not handed to DNS.
func isHostName(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	return strings.ContainsAny(s, letters) && strings.Trim(s, letters+"0123456789.-_") == ""
}
