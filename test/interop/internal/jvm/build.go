package jvm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// classpath returns the class path of v, running Maven first unless an earlier call, in any
// process, has built the same sources.
func classpath(ctx context.Context, v Version) (string, error) {
	module := moduleDir()
	digest, err := digestSources(os.DirFS(module))
	if err != nil {
		return "", err
	}
	// A folder per digest, so that a rebuild never changes the classes under a running JVM.
	target := filepath.Join(module, "target")
	output := filepath.Join(target, v.profile()+"-"+digest)

	unlock, err := lock(ctx, target)
	if err != nil {
		return "", err
	}
	defer unlock()

	if path, err := readClasspath(output); err == nil {
		return path, nil
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet",
		"-P"+v.profile(), "-Doutput="+output, "compile", "dependency:build-classpath")
	maven.Dir = module
	if log, err := maven.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build RocketMQ %s (needs Maven and JDK 17): %w\n%s", v, err, log)
	}
	return readClasspath(output)
}

// readClasspath fails unless the build in output is complete and its jars are still there.
func readClasspath(output string) (string, error) {
	list, err := os.ReadFile(filepath.Join(output, "classpath")) // Maven writes it last.
	if err != nil {
		return "", err
	}
	jars := strings.TrimSpace(string(list))
	for _, jar := range filepath.SplitList(jars) {
		if _, err := os.Stat(jar); err != nil {
			return "", err
		}
	}
	return filepath.Join(output, "classes") + string(filepath.ListSeparator) + jars, nil
}

// moduleDir returns the folder of pom.xml, whatever the working directory.
func moduleDir() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func digestSources(module fs.FS) (string, error) {
	sources, err := fs.Glob(module, "java/*/*.java")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, name := range append(sources, "pom.xml") {
		text, err := fs.ReadFile(module, name)
		if err != nil {
			return "", err
		}
		hash.Write(text)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil)), nil
}

// lock creates dir and waits until no other goroutine or process has locked it.
func lock(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for ctx.Err() == nil {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { file.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	file.Close()
	return nil, fmt.Errorf("lock %s: %w", dir, errors.Join(err, ctx.Err()))
}
