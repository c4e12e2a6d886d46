package sql92_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/sql92"
)

// These specs cover the outline, the errors and the limits. test/interop/conformance
// compares the corners of the language with real brokers.
func TestSQL92(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "sql92")
}

func order() map[string]string {
	return map[string]string{"region": "eu-west", "items": "3", "price": "9.5", "gift": "TRUE", "name": "O'Neil"}
}

func matches(text string) bool {
	GinkgoHelper()
	filter, err := sql92.Parse(text, sql92.Dialect5)
	Expect(err).NotTo(HaveOccurred())
	return filter.Matches(order())
}

var _ = DescribeTable("A filter", func(text string, want bool) { Expect(matches(text)).To(Equal(want)) },
	EntryDescription("%s is %t"),
	Entry(nil, "region = 'eu-west' and items > 2", true),
	Entry(nil, "region <> 'eu-west' OR items >= 4", false),
	Entry(nil, "TRUE OR TRUE AND FALSE", true),
	Entry(nil, "items BETWEEN 3 AND 4 AND price NOT BETWEEN -1.5 AND 9.4", true),
	Entry(nil, "region IN ('us', 'eu-west') AND name NOT IN ('O')", true),
	Entry(nil, "name = 'O''Neil' /* a quote */ AND gift = true", true),
	Entry(nil, "region STARTSWITH 'eu' AND region ENDSWITH 'st' AND region NOT CONTAINS 'us'", true),
	Entry(nil, "missing IS NULL AND items IS NOT NULL", true),
	Entry(nil, "items < price", true),
	Entry(nil, "NOT (missing = 1)", false),
	Entry(nil, "missing = 1 OR items = 3", true),
	Entry(nil, "price > 1 OR items = 3", false),
	Entry(nil, "items = 3 OR price > 1", true),
	Entry(nil, "region LIKE 'eu%'", false),
)

var _ = DescribeTable("A bad filter is refused with the cause and the place", func(text, words string) {
	Expect(sql92.Parse(text, sql92.Dialect5)).Error().To(MatchError(words))
},
	EntryDescription("%s: %s"),
	Entry(nil, "", "want a property or a value, at the end"),
	Entry(nil, "a != 1", `this is no name, value or operator, at "!= 1"`),
	Entry(nil, "(a = 1", `want ")", at the end`),
	Entry(nil, "a IN (1, 2)", `want a text in single quotes, at "1, 2)"`),
	Entry(nil, "a > 'b' AND c", `only numbers have an order, at "AND c"`),
	Entry(nil, "a = NULL", "NULL is compared with IS NULL or IS NOT NULL, at the end"),
)

var _ = Describe("The limits", func() {
	DescribeTable("take a filter at the limit, and refuse one beyond it", func(limit int, filterOf func(int) string) {
		Expect(matches(filterOf(limit))).To(BeTrue())
		Expect(sql92.Parse(filterOf(limit+1), sql92.Dialect5)).Error().To(MatchError(sql92.ErrLimit))
	},
		Entry("of size", sql92.MaxSize, func(n int) string { return strings.Repeat(" ", n%5) + strings.Repeat("a OR ", n/5-1) + " TRUE" }),
		Entry("of parentheses", sql92.MaxDepth, func(n int) string { return strings.Repeat("(", n) + "TRUE" + strings.Repeat(")", n) }),
		Entry("of NOT", sql92.MaxDepth, func(n int) string { return strings.Repeat("NOT ", n) + "TRUE" }),
		Entry("of signs", sql92.MaxDepth, func(n int) string { return "items = " + strings.Repeat("- ", n) + "3" }),
	)

	It("leave no filter whose time doubles with each level", SpecTimeout(time.Minute), func(SpecContext) {
		const levels = sql92.MaxDepth / 2
		Expect(matches(strings.Repeat("-(", levels) + "items" + strings.Repeat(") BETWEEN 1 AND 2", levels))).To(BeFalse())
	})
})

// FuzzParse checks that nothing panics, and that a filter and its negation never both match.
func FuzzParse(f *testing.F) {
	f.Add("a BETWEEN -1 AND 2.5e3 OR b NOT IN ('x', 'it''s') -- why\n", "1", "x")
	f.Add("NOT (a IS NOT NULL) AND /* c */ b NOT CONTAINS 'x' = TRUE", "NaN", "0x1p3d")
	f.Add("a <= b AND 3000000000L <> +a", " 1.5f", "-0")
	f.Fuzz(func(t *testing.T, text, a, b string) {
		properties := map[string]string{"a": a, "b": b}
		for _, dialect := range []sql92.Dialect{sql92.Dialect4, sql92.Dialect5} {
			filter, err := sql92.Parse(text, dialect)
			if err != nil || !filter.Matches(properties) {
				continue
			}
			if strings.Contains(text, ")") { // one of them could close the negation early
				continue
			}
			if negation, err := sql92.Parse("NOT ("+text+")", dialect); err == nil && negation.Matches(properties) {
				t.Errorf("%q and its negation both match %v", text, properties)
			}
		}
	})
}
