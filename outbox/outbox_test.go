package outbox_test

import (
	"database/sql"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/outbox"
)

// The specs that every database must pass are in test/internal/outboxsuite.
func TestOutbox(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "outbox")
}

var _ = Describe("A new outbox", func() {
	unused := new(sql.DB)

	DescribeTable("is refused, with the name of what is wrong",
		func(db *sql.DB, dialect outbox.Dialect, option outbox.Option, cause string) {
			Expect(outbox.New(db, dialect, option)).Error().To(MatchError(ContainSubstring(cause)))
		},
		Entry("without a database", nil, outbox.MySQL, outbox.Option{}, "the database is nil"),
		Entry("without a dialect", unused, outbox.Dialect(0), outbox.Option{}, "Postgres, MySQL or SQLite"),
		Entry("with a nil validator", unused, outbox.MySQL, outbox.WithValidator(nil), "WithValidator"),
		Entry("with a nil logger", unused, outbox.MySQL, outbox.WithLogger(nil), "WithLogger"),
		Entry("with a poll interval that lacks its unit", unused, outbox.MySQL, outbox.WithPollInterval(500), "WithPollInterval: it is 500ns"),
	)

	It("takes only an identifier as its table's name", func() {
		for _, name := range []string{"", "1st", "shop.outbox", "two words", "out-box", `a"b`, "a`b", "a;b", "a?", "é", "outbox\n", strings.Repeat("x", 49)} {
			Expect(outbox.New(unused, outbox.Postgres, outbox.WithTable(name))).Error().To(MatchError(ContainSubstring("WithTable")), name)
		}
		box, err := outbox.New(unused, outbox.Postgres, outbox.WithTable("_Box2"+strings.Repeat("x", 43)))
		Expect(err).NotTo(HaveOccurred())
		Expect(box.Schema()).To(HavePrefix(`CREATE TABLE IF NOT EXISTS "_box2xxx`))
	})
})
