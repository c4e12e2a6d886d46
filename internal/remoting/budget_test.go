package remoting_test

import (
	"context"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

// These tests run on synctest's clock. A pipe has no buffer, so what a peer has
// written is what the server has read.

const largeBody = 15 << 20 // two fit a server's budget

// pipeServer is a server whose listener hands out pipes.
type pipeServer struct {
	net.Listener // nil; only Accept and Close are called

	*WithT
	server   *remoting.Server
	accepted chan net.Conn
	closed   context.Context
	close    context.CancelFunc
}

func inBubble(t *testing.T, handler remoting.Handler, test func(*pipeServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := &pipeServer{WithT: NewWithT(t), accepted: make(chan net.Conn)}
		s.closed, s.close = context.WithCancel(t.Context())
		s.server = remoting.Serve(s, remoting.ServerConfig{Config: remoting.Config{Transport: remoting.Standard, Handler: handler}})
		defer s.server.Close()
		test(s)
	})
}

func (s *pipeServer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closed.Done():
		return nil, net.ErrClosed
	}
}

func (s *pipeServer) Close() error {
	s.close()
	return nil
}

func (s *pipeServer) dial() net.Conn {
	near, far := net.Pipe()
	s.accepted <- far
	return near
}

// call returns how long a request on a new connection takes to be answered.
func (s *pipeServer) call(request *remoting.Frame) time.Duration {
	began, conn := time.Now(), s.dial()
	s.Expect(conn.Write(s.encode(request))).Error().NotTo(HaveOccurred())
	s.Expect(peer{conn}.next()).Error().NotTo(HaveOccurred())
	return time.Since(began)
}

func (s *pipeServer) encode(f *remoting.Frame) []byte {
	data, err := f.Append(nil)
	s.Expect(err).NotTo(HaveOccurred())
	return data
}

// stall starts a large request on each of n connections, and counts those that
// the server has begun to read.
func (s *pipeServer) stall(n int) *atomic.Int32 {
	var begun atomic.Int32
	start := s.encode(ofSize(largeBody))[:1<<20]
	for range n {
		conn := s.dial()
		go func() {
			if _, err := conn.Write(start); err == nil {
				begun.Add(1)
			}
		}()
	}
	synctest.Wait()
	return &begun
}

func succeed(r *remoting.Request) { r.Reply(&remoting.Frame{}) }

func TestUnfinishedRequestsAreReadTwoAtATime(t *testing.T) {
	inBubble(t, succeed, func(s *pipeServer) {
		begun := s.stall(30)
		s.Expect(begun.Load()).To(BeEquivalentTo(2))
		s.Expect(s.call(ofSize(4<<20))).To(BeZero(), "a smaller one fits beside them")
		s.Expect(s.call(ofSize(largeBody))).To(BeNumerically("<=", time.Second), "a newcomer passes the crowd")
	})
}

func TestAStalledRequestIsCutOnlyWhileOthersWait(t *testing.T) {
	inBubble(t, succeed, func(s *pipeServer) {
		s.stall(2)
		time.Sleep(time.Hour)
		s.Expect(s.server.Conns()).To(HaveLen(2))
		s.Expect(s.call(ofSize(largeBody))).To(BeNumerically("<=", time.Second))
	})
}

func TestSlowRequestsWaitTheirTurnAndAreNotCut(t *testing.T) {
	inBubble(t, succeed, func(s *pipeServer) {
		request, answers := s.encode(ofSize(largeBody)), make(chan error)
		for range 3 {
			conn := s.dial()
			go func() {
				for chunk := range slices.Chunk(request, 1<<20) {
					time.Sleep(900 * time.Millisecond)
					_, _ = conn.Write(chunk) // a failure shows in the answer
				}
				_, err := peer{conn}.next()
				answers <- err
			}()
		}
		for range 3 {
			s.Expect(<-answers).To(Succeed())
		}
	})
}

// answering returns a handler that answers later with a body of a size, and counts
// the answers that it has made.
func answering(size int) (remoting.Handler, *atomic.Int32) {
	var made atomic.Int32
	answer := make([]byte, size)
	return func(r *remoting.Request) {
		go r.Pace(size, func() {
			made.Add(1)
			r.Reply(&remoting.Frame{Body: answer})
		})
	}, &made
}

func TestAnswersThatNobodyReadsAreMadeTwoAtATime(t *testing.T) {
	handler, made := answering(largeBody)
	inBubble(t, handler, func(s *pipeServer) {
		for range 30 {
			s.Expect(s.dial().Write(s.encode(ofSize(0)))).Error().NotTo(HaveOccurred())
		}
		synctest.Wait()
		s.Expect(made.Load()).To(BeEquivalentTo(2))
		s.Expect(s.call(ofSize(0))).To(BeNumerically("<=", time.Second), "a newcomer passes the crowd")
	})
}

func TestASlowReaderGetsItsAnswerWhileOthersWait(t *testing.T) {
	handler, _ := answering(largeBody)
	inBubble(t, handler, func(s *pipeServer) {
		failures := make(chan error)
		for range 3 {
			conn := s.dial()
			s.Expect(conn.Write(s.encode(ofSize(0)))).Error().NotTo(HaveOccurred())
			go func() {
				var err error
				for i := 0; i < largeBody>>20 && err == nil; i++ {
					time.Sleep(900 * time.Millisecond)
					_, err = io.CopyN(io.Discard, conn, 1<<20)
				}
				failures <- err
			}()
		}
		for range 3 {
			s.Expect(<-failures).To(Succeed())
		}
	})
}

func TestAConnectionsAnswersAreMadeAsItReadsThem(t *testing.T) {
	const requests = 200
	for size, most := range map[int]int{30 << 10: 80, 100 << 10: 1} {
		answer, made := answering(size)
		var held []*remoting.Request
		inBubble(t, func(r *remoting.Request) { held = append(held, r) }, func(s *pipeServer) {
			conn := s.dial()
			for range requests {
				s.Expect(conn.Write(s.encode(ofSize(0)))).Error().NotTo(HaveOccurred())
			}
			synctest.Wait()
			for _, r := range held {
				answer(r)
			}
			time.Sleep(30 * time.Second)
			s.Expect(made.Load()).To(BeNumerically("<=", most))
			for range requests {
				s.Expect(peer{conn}.next()).To(HaveField("Body", HaveLen(size)))
			}
		})
	}
}
