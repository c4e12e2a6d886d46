package console

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestConsole(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Console")
}

var _ = It("A table keeps its rows and columns whatever its cells hold", func() {
	out, err := os.Create(filepath.Join(GinkgoT().TempDir(), "out"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(out.Close)
	c := New(context.Background(), out, out)
	Expect(c.Table([][]string{{"NAME", "ROLE"}, {"a\t\n\x1b", "master"}})).To(Succeed())
	Expect(c.Flush()).To(Succeed())
	Expect(os.ReadFile(out.Name())).To(BeEquivalentTo("NAME       ROLE\n" + `a\t\n\x1b  master` + "\n"))
})

func FuzzEscapes(f *testing.F) {
	for _, seed := range []string{"订单", "\x1b[2J\x7f", "\u009b\u202e\u061c", "\xff\xc2", `\"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		encoded, err := json.Marshal(text)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(escapeJSON(encoded)).To(MatchJSON(encoded))
		for _, safe := range []string{Escape(text), string(escapeJSON(encoded))} {
			g.Expect(utf8.ValidString(safe) && !strings.ContainsFunc(safe, unicode.IsControl)).To(BeTrue(), "%q", safe)
		}
	})
}
