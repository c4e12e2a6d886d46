package protocol_test

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// Each target wants its input refused as malformed, or kept by a round trip.

// seedBodies adds the bodies of the recorded cases that start with a prefix.
func seedBodies(f *testing.F, prefixes ...string) {
	for _, s := range samples() {
		for _, prefix := range prefixes {
			if _, body := s.Parts(); len(body) > 0 && strings.HasPrefix(s.Case, prefix) {
				f.Add(body)
			}
		}
	}
}

func refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, protocol.ErrMalformed) {
		t.Fatalf("got %v, want ErrMalformed", err)
	}
	return err != nil
}

func FuzzProperties(f *testing.F) {
	for _, s := range samples() {
		if encoded, ok := s.Decoded.Fields["i"]; ok {
			f.Add(encoded)
		}
	}
	f.Fuzz(func(t *testing.T, encoded string) {
		want := protocol.ParseProperties(encoded)
		if got := protocol.ParseProperties(protocol.EncodeProperties(want)); !maps.Equal(got, want) {
			t.Fatalf("a round trip gave %q, want %q", got, want)
		}
	})
}

func FuzzBatch(f *testing.F) {
	seedBodies(f, "send-batch")
	f.Fuzz(func(t *testing.T, data []byte) {
		e, rest, err := protocol.NextEntry(data)
		if refused(t, err) {
			return
		}
		const ignored = 12 // size, magic and CRC
		if got := append(protocol.AppendEntry(nil, e.Flag, e.Body, e.Properties), rest...); !bytes.Equal(got[ignored:], data[ignored:]) {
			t.Fatalf("a round trip gave %x", got)
		}
	})
}

func FuzzRecord(f *testing.F) {
	seedBodies(f, "pull", "transaction-check-back")
	f.Fuzz(func(t *testing.T, data []byte) {
		want, _, err := protocol.NextRecord(data)
		if refused(t, err) {
			return
		}
		got, rest, err := protocol.NextRecord(want.Append(nil))
		if err != nil || len(rest) > 0 || !reflect.DeepEqual(got, want) {
			t.Fatalf("a round trip gave %+v, %d more bytes and %v, want %+v", got, len(rest), err, want)
		}
	})
}

func FuzzRoute(f *testing.F) {
	seedBodies(f, "route")
	f.Fuzz(func(t *testing.T, body []byte) {
		route, err := protocol.ParseRoute(body)
		if refused(t, err) {
			return
		}
		for _, dialect := range []protocol.Dialect{protocol.StandardJSON, protocol.BareKeys} {
			again, err := protocol.ParseRoute(route.Encode(dialect))
			if got, want := again.Encode(protocol.StandardJSON), route.Encode(protocol.StandardJSON); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("a round trip in dialect %d gave %s and %v, want %s", dialect, got, err, want)
			}
		}
	})
}

func FuzzSendHeader(f *testing.F) {
	for _, s := range samples() {
		if _, ok := s.Decoded.Fields["b"]; ok {
			f.Add([]byte(s.Raw))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := remoting.Decode(data)
		if err != nil {
			return
		}
		send, err := protocol.ParseSendRequest(frame)
		if refused(t, err) {
			return
		}
		again, err := protocol.ParseSendRequest(&remoting.Frame{Code: protocol.SendMessageV2, Fields: send.Fields()})
		if err != nil || !reflect.DeepEqual(again.Fields(), send.Fields()) {
			t.Fatalf("a round trip gave %+v and %v, want %+v", again, err, send)
		}
	})
}

func FuzzDecompress(f *testing.F) {
	seedBodies(f, "send-zlib", "send-lz4", "send-zstd")
	f.Fuzz(func(t *testing.T, body []byte) {
		const limit = 8192
		for _, codec := range []protocol.Codec{protocol.Zlib, protocol.LZ4, protocol.Zstd} {
			plain, err := protocol.Decompress(codec.SysFlag(), body, limit)
			if !errors.Is(err, protocol.ErrBodyTooLarge) && !refused(t, err) && len(plain) > limit {
				t.Fatalf("got %d bytes, past the limit", len(plain))
			}
		}
	})
}
