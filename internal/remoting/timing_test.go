package remoting_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

// These tests run on synctest's clock, which needs in-memory pipes for sockets.

// pipeClient returns a client whose connections end in far.
func pipeClient(t *testing.T, config remoting.ClientConfig, far func(net.Conn) error) *remoting.Client {
	config.Transport = remoting.Standard
	config.Dial = func(context.Context, string, string) (net.Conn, error) {
		near, other := net.Pipe()
		return near, far(other)
	}
	client := remoting.NewClient(config)
	t.Cleanup(client.Close)
	return client
}

func discardAll(conn net.Conn) error {
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	return nil
}

func pipeConn(t *testing.T, client *remoting.Client) *remoting.Conn {
	t.Helper()
	conn, err := client.Conn(t.Context(), remoting.Endpoint{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return conn
}

func callAsync(t *testing.T, conn *remoting.Conn, request *remoting.Frame, timeout time.Duration) <-chan error {
	t.Helper()
	done := make(chan error, 1)
	err := conn.CallAsync(t.Context(), request, timeout, func(_ *remoting.Frame, err error) { done <- err })
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return done
}

func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAsyncCallTimesOutOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, begun := NewWithT(t), time.Now()
		conn := pipeConn(t, pipeClient(t, remoting.ClientConfig{}, discardAll))
		g.Expect(<-callAsync(t, conn, saying(""), 3*time.Second)).To(MatchError(remoting.ErrTimeout))
		g.Expect(time.Since(begun)).To(Equal(3 * time.Second))
	})
}

func TestPoolShrinksToItsMinimumAndThenToNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		config := remoting.ClientConfig{Config: remoting.Config{MaxCalls: 1}, MaxConns: 2, IdleTimeout: time.Minute}
		client := pipeClient(t, config, discardAll)
		core := pipeConn(t, client)
		callAsync(t, core, saying("saturates"), time.Second)
		pipeConn(t, client)
		elapse(59 * time.Second)
		g.Expect(client.Conns()).To(HaveLen(2))

		pipeConn(t, client)
		elapse(59 * time.Second)
		g.Expect(client.Conns()).To(ConsistOf(BeIdenticalTo(core)))

		elapse(17 * time.Second)
		g.Expect(client.Conns()).To(BeEmpty())
	})
}

func TestIdleConnectionOutlivesItsPendingCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		client := pipeClient(t, remoting.ClientConfig{IdleTimeout: time.Minute}, discardAll)
		g.Expect(<-callAsync(t, pipeConn(t, client), saying(""), time.Hour)).To(MatchError(remoting.ErrTimeout))
		synctest.Wait()
		g.Expect(client.Conns()).To(BeEmpty())
	})
}

func TestPoolPausesItsGrowthAfterARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var dials atomic.Int32
		client := pipeClient(t, remoting.ClientConfig{MinConns: 2}, func(net.Conn) error {
			if dials.Add(1) > 1 {
				return errors.New("refused")
			}
			return nil
		})
		for range 150 {
			pipeConn(t, client)
			elapse(10 * time.Millisecond)
		}
		g.Expect(dials.Load()).To(BeEquivalentTo(3), "one success, and one refusal a second")
	})
}

func TestPeerThatStopsReadingIsDroppedAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, begun := NewWithT(t), time.Now()
		conn := pipeConn(t, pipeClient(t, remoting.ClientConfig{}, func(net.Conn) error { return nil }))
		g.Expect(<-callAsync(t, conn, saying(""), time.Hour)).To(
			And(MatchError(remoting.ErrNotSent), MatchError(ContainSubstring("stopped reading"))))
		g.Expect(time.Since(begun)).To(Equal(time.Minute))
	})
}

func TestPeerThatReadsSlowlyIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var far net.Conn
		conn := pipeConn(t, pipeClient(t, remoting.ClientConfig{IdleTimeout: time.Hour}, func(c net.Conn) error {
			far = c
			return nil
		}))
		callAsync(t, conn, ofSize(4<<20), 0)
		for range 128 {
			elapse(time.Second)
			g.Expect(io.CopyN(io.Discard, far, 32<<10)).Error().NotTo(HaveOccurred())
		}
	})
}

// scriptedListener fails every accept but one, and tells when each was made.
type scriptedListener struct {
	net.Listener
	untilSuccess int
	attempts     chan time.Time
}

func (l *scriptedListener) Accept() (net.Conn, error) {
	l.attempts <- time.Now()
	if l.untilSuccess--; l.untilSuccess == 0 {
		conn, _ := net.Pipe()
		return conn, nil
	}
	return nil, errors.New("too many open files")
}

func (*scriptedListener) Close() error { return nil }

func TestAcceptBacksOffUpToALimitAndStartsAfreshAfterASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := &scriptedListener{untilSuccess: 8, attempts: make(chan time.Time, 100)}
		server := remoting.Serve(listener, remoting.ServerConfig{Config: remoting.Config{Transport: remoting.Standard}})
		defer server.Close()

		var pauses []int64
		for previous := <-listener.attempts; len(pauses) < 10; {
			next := <-listener.attempts
			pauses, previous = append(pauses, next.Sub(previous).Milliseconds()), next
		}
		NewWithT(t).Expect(pauses).To(Equal([]int64{50, 100, 200, 400, 800, 1600, 1600, 0, 50, 100}))
	})
}
