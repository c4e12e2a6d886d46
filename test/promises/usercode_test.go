package promises_test

import (
	"context"
	"io"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/sirupsen/logrus"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// recovering runs call as a server runs a request, whose end by a panic or by
// runtime.Goexit the process survives.
func recovering(call func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = recover() }()
		call()
	}()
	<-done
}

// expectToWorkAndClose sends in each mode, and gives Close a limit.
func (s *stage) expectToWorkAndClose(p *producer.Producer) {
	s.t.Helper()
	for _, send := range acknowledgedModes() {
		s.expectAll(s.steadily(p, send, 10, time.Second, order)(), failover)
		s.expectAll(s.steadily(p, send, 10, time.Second, keyed("A-17"))(), failover)
	}
	ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
	defer cancel()
	s.Expect(p.Close(ctx)).To(Succeed())
	s.Expect(ctx.Err()).NotTo(HaveOccurred())
	s.Expect(p.Stats().BufferedMessages).To(BeZero())
}

// firstTime returns a func that calls f once, and afterwards does nothing. The
// spec fails if it is never called.
func (s *stage) firstTime(f func()) func() {
	var called atomic.Bool
	s.t.Cleanup(func() { s.Expect(called.Load()).To(BeTrue(), "the user's code ran") })
	return func() {
		if !called.Swap(true) {
			f()
		}
	}
}

func TestCodeThatACallerRuns(t *testing.T) {
	for how, end := range map[string]func(){"panics": func() { panic("a bug") }, "exits its goroutine": runtime.Goexit} {
		selecting := func(s *stage) *producer.Message {
			m, end := order(), s.firstTime(end)
			m.Select = func(queues []route.Queue) (route.Queue, error) {
				end()
				return queues[0], nil
			}
			return m
		}
		for call, send := range map[string]func(*stage, *producer.Producer){
			"Send": func(s *stage, p *producer.Producer) { _, _ = p.Send(s.ctx, selecting(s)) },
			"SendAsync": func(s *stage, p *producer.Producer) {
				_ = p.SendAsync(s.ctx, selecting(s), func(producer.Result, error) {})
			},
		} {
			spec(t, "a Select that "+how+" in a topic's first "+call+" leaves a producer that works", 1, func(s *stage) {
				p := s.coldProducer()
				recovering(func() { send(s, p) })
				time.Sleep(atOnce)
				s.Expect(s.MessageCount(topic)).To(BeZero())
				s.expectToWorkAndClose(p)
			})
		}

		for code, option := range map[string]func(end func()) producer.Option{
			"BeforeSend": func(end func()) producer.Option {
				return producer.WithHooks(producer.Hooks{BeforeSend: func(*producer.BeforeSendEvent) { end() }})
			},
			"AfterSend": func(end func()) producer.Option {
				return producer.WithHooks(producer.Hooks{AfterSend: func(producer.AfterSendEvent) { end() }})
			},
			"credentials provider": providing,
		} {
			spec(t, "a "+code+" that "+how+" leaves a producer that works", 1, func(s *stage) {
				p := s.coldProducer(option(s.firstTime(end)))
				recovering(func() { _, _ = p.Send(s.ctx, order()) })
				s.expectToWorkAndClose(p)
			})
		}

		spec(t, "a local transaction that "+how+" leaves a producer that works", 1, func(s *stage) {
			p, end := s.producer(), s.firstTime(end)
			recovering(func() {
				_, _ = p.SendInTransaction(s.ctx, order(), func(context.Context, producer.Result) (producer.Decision, error) {
					end()
					return producer.Commit, nil
				})
			})
			s.expectToWorkAndClose(p)
		})
	}
}

func providing(before func()) producer.Option {
	return producer.WithCredentialsProvider(func() (producer.Credentials, error) {
		before()
		return producer.Credentials{AccessKey: "shop", SecretKey: "secret"}, nil
	})
}

// A t.Fatal in a user's test ends a goroutine in this way.
func TestCodeThatExitsTheProducersGoroutine(t *testing.T) {
	for name, message := range map[string]composer{"free": order, "keyed": keyed("A-17")} {
		spec(t, "in the callbacks of "+name+" messages leaves a producer that works", 1, func(s *stage) {
			const messages = 100 // more than there are goroutines for callbacks
			p := s.producer()
			var called atomic.Int32
			for range messages {
				s.Expect(p.SendAsync(s.ctx, message(), func(producer.Result, error) {
					called.Add(1)
					runtime.Goexit()
				})).To(Succeed())
			}
			time.Sleep(atOnce)
			s.Expect(called.Load()).To(BeEquivalentTo(messages))
			s.expectToWorkAndClose(p)
		})
	}

	for code, option := range backgroundCode() {
		spec(t, "in "+code+" leaves a producer that works", 2, func(s *stage) {
			s.a.Inject(broker.Answer(broker.GoAway).Times(3)) // which closes a connection, and is worth a line in the log
			p := s.coldProducer(option(s, s.firstTime(runtime.Goexit)))
			s.steadily(p, blocking, 10, time.Second, order)()
			s.expectToWorkAndClose(p)
		})
	}
}

func TestSlowCode(t *testing.T) {
	for code, option := range backgroundCode() {
		for fault, strike := range map[string]func(*stage){
			"a go-away":         func(s *stage) { s.a.Inject(broker.Answer(broker.GoAway).Times(1)) },
			"a lost connection": func(s *stage) { s.link(s.a).Disconnect() },
			"silence":           func(s *stage) { s.link(s.a).Silence() },
		} {
			spec(t, "in "+code+" holds up no send after "+fault, 2, func(s *stage) {
				var slow atomic.Bool
				p := s.producer(option(s, func() {
					if slow.Load() {
						time.Sleep(10 * time.Second)
					}
				}))
				slow.Store(true)
				strike(s)
				s.expectAll(s.steadily(p, blocking, 20, comeback, order)(), failover)
				slow.Store(false)
			})
		}
	}
}

// backgroundCode has, by its name, each option that makes a producer run a
// user's code on a goroutine of the producer's own.
func backgroundCode() map[string]func(s *stage, code func()) producer.Option {
	return map[string]func(*stage, func()) producer.Option{
		"a hook": func(_ *stage, code func()) producer.Option {
			return producer.WithHooks(producer.Hooks{
				AfterAttempt: func(producer.AttemptEvent) { code() },
				OnHealth:     func(producer.HealthEvent) { code() },
			})
		},
		"a logger": func(_ *stage, code func()) producer.Option {
			logger := logrus.New()
			logger.SetOutput(io.Discard)
			logger.AddHook(logHook(code))
			return producer.WithLogger(logger)
		},
		"a dialer": dialing,
		"a connection's Close": func(s *stage, code func()) producer.Option {
			return producer.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := s.app.Dial(ctx, network, addr)
				if err != nil {
					return nil, err
				}
				return closingConn{conn, code}, nil
			})
		},
	}
}

// dialing runs code before each dial of the first broker.
func dialing(s *stage, code func()) producer.Option {
	return producer.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		if addr == s.a.Addr() {
			code()
		}
		return s.app.Dial(ctx, network, addr)
	})
}

type logHook func()

func (logHook) Levels() []logrus.Level { return logrus.AllLevels }

func (h logHook) Fire(*logrus.Entry) error {
	h()
	return nil
}

type closingConn struct {
	net.Conn
	afterClose func()
}

func (c closingConn) Close() error {
	defer c.afterClose()
	return c.Conn.Close()
}
