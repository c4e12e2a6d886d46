package remoting_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/internal/wiretest"
)

func FuzzFrame(f *testing.F) {
	for _, s := range wiretest.Samples() {
		f.Add([]byte(s.Raw))
	}
	f.Fuzz(checkDecoding)
}

func FuzzJSONHeader(f *testing.F)   { fuzzHeader(f, remoting.JSON, "JSON") }
func FuzzBinaryHeader(f *testing.F) { fuzzHeader(f, remoting.Binary, "ROCKETMQ") }

// FuzzPlainJSON compares the quick decoder with encoding/json, to which a leading
// space leaves any header.
func FuzzPlainJSON(f *testing.F) {
	for _, s := range wiretest.Samples() {
		if header, _ := s.Parts(); s.Decoded.Encoding == "JSON" {
			f.Add(string(header))
		}
	}
	f.Fuzz(func(t *testing.T, header string) {
		want, err := remoting.Decode(framed(remoting.JSON, " "+header))
		if err != nil {
			return
		}
		got, err := remoting.Decode(framed(remoting.JSON, header))
		if err != nil || comparableForm(got) != comparableForm(want) {
			t.Fatalf("got %+v and %v, want %+v", got, err, want)
		}
	})
}

// fuzzHeader keeps the frame's lengths right, so that every input reaches the
// header's decoder.
func fuzzHeader(f *testing.F, encoding remoting.Encoding, recordedAs string) {
	for _, s := range wiretest.Samples() {
		if s.Decoded.Encoding == recordedAs {
			header, _ := s.Parts()
			f.Add(string(header))
		}
	}
	f.Fuzz(func(t *testing.T, header string) { checkDecoding(t, framed(encoding, header)) })
}

func framed(encoding remoting.Encoding, header string) []byte {
	data := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)))
	data = binary.BigEndian.AppendUint32(data, uint32(encoding)<<24|uint32(len(header)))
	return append(data, header...)
}

// checkDecoding wants data refused as malformed, or else kept by a round trip.
func checkDecoding(t *testing.T, data []byte) {
	first, err := remoting.Decode(data)
	if err != nil {
		if !errors.Is(err, remoting.ErrMalformed) {
			t.Fatalf("got %v, want ErrMalformed", err)
		}
		return
	}
	encoded, err := first.Append(nil)
	if err != nil {
		t.Fatal(err)
	}
	second, err := remoting.Decode(encoded)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := comparableForm(second), comparableForm(first); got != want {
		t.Fatalf("a round trip gave\n%s, want\n%s", got, want)
	}
}
