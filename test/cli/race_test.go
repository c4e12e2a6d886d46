//go:build race

package cli_test

// The command runs under the race detector whenever its specs do.
var buildFlags = []string{"-race"}
