package embedded

// TB is what [StartForTest] needs of a test. *testing.T, *testing.B and Ginkgo's
// GinkgoT() all have it, so this package links neither framework.
type TB interface {
	Helper()
	Fatal(args ...any)
	Cleanup(func())
}

// StartForTest is like [Start], but fails the test on an error, and closes the
// cluster when the test ends.
func StartForTest(t TB, options ...Option) *Cluster {
	t.Helper()
	c, err := Start(options...)
	if err != nil {
		t.Fatal(err)
		return nil
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
	})
	return c
}
