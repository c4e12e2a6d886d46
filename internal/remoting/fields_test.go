package remoting_test

import (
	"fmt"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

var _ = DescribeTableSubtree("A header", func(encoding remoting.Encoding, value string) {
	withFields := func(n int) []byte {
		f := remoting.Frame{Encoding: encoding}
		for i := range n {
			f.Fields.Add(fmt.Sprint(i), value)
		}
		return must(f.Append(nil))
	}

	It("may have 1,024 fields, and not one more", func() {
		Expect(remoting.Decode(withFields(1024))).To(HaveField("Fields", HaveLen(1024)))
		Expect(remoting.Decode(withFields(1025))).Error().To(MatchError(ContainSubstring("more than 1024 fields")))
	})

	It("with many more is refused before they take memory", func() {
		data := withFields(50_000)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := remoting.Decode(data)
		runtime.ReadMemStats(&after)
		Expect(err).To(MatchError(remoting.ErrMalformed))
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 2*len(data)))
	})
},
	Entry("in binary", remoting.Binary, "v"),
	Entry("in plain JSON", remoting.JSON, "v"),
	Entry("in JSON with escapes", remoting.JSON, strings.Repeat(`"`, 5)+`\`),
)
