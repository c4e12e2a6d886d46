package protocol_test

import (
	"slices"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/internal/wiretest"
)

func TestProtocol(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Protocol")
}

var samples = sync.OnceValue(wiretest.Samples)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// recording is a recorded frame, and the messages that Java found in its body.
type recording struct {
	*remoting.Frame
	name     string
	messages []wiretest.Message
}

// recordings returns the frames that keep accepts, of which there must be some.
func recordings(keep func(recording) bool) []recording {
	GinkgoHelper()
	var kept []recording
	for _, s := range samples() {
		if r := (recording{must(remoting.Decode(s.Raw)), s.Case, s.Decoded.Messages}); keep(r) {
			kept = append(kept, r)
		}
	}
	Expect(kept).NotTo(BeEmpty())
	return kept
}

func requestsWith(codes ...int) []recording {
	GinkgoHelper()
	return recordings(func(r recording) bool { return !r.IsResponse() && slices.Contains(codes, r.Code) })
}

// request returns the last request of a case that has the code.
func request(name string, code int) recording {
	GinkgoHelper()
	all := recordings(func(r recording) bool { return r.name == name && !r.IsResponse() && r.Code == code })
	return all[len(all)-1]
}

// response returns the first response of a case.
func response(name string) recording {
	GinkgoHelper()
	return recordings(func(r recording) bool { return r.name == name && r.IsResponse() })[0]
}

// without returns fields less some keys.
func without(fields remoting.Fields, keys ...string) remoting.Fields {
	return slices.DeleteFunc(slices.Clone(fields), func(f remoting.Field) bool { return slices.Contains(keys, f.Key) })
}
