// Package outbox_test runs the outbox's specs on SQLite.
package outbox_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	_ "modernc.org/sqlite"

	"github.com/liftoff/liftoff/outbox"
	"github.com/liftoff/liftoff/test/internal/outboxsuite"
)

func TestOutbox(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Outbox")
}

var _ = Describe("On SQLite,", func() {
	var file string
	BeforeEach(func() { file = filepath.Join(GinkgoT().TempDir(), "shop.db") })

	outboxsuite.Specs(outbox.SQLite, func() *sql.DB {
		db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(120000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(db.Close)
		return db
	})
})
