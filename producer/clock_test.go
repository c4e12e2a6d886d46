package producer_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/producer"
)

// These tests check the promises about time exactly, on synctest's clock. That
// needs in-memory pipes for sockets, and so servers of their own.

const simulatedLatency = time.Millisecond

// simulatedServer answers any request, as a nameserver or as a broker.
type simulatedServer struct {
	route protocol.RouteData

	mu       sync.Mutex // guards what follows
	latency  time.Duration
	perByte  time.Duration // the time to handle a body, one request after another
	freeAt   time.Time
	mute     bool
	deadUpTo int // connections with lower numbers carry no answers
	dialed   int
	open     int
	requests map[int]int // by code
}

func (s *simulatedServer) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *simulatedServer) setLatency(d time.Duration) { s.with(func() { s.latency = d }) }
func (s *simulatedServer) setMute(mute bool)          { s.with(func() { s.mute = mute }) }
func (s *simulatedServer) silenceConnections()        { s.with(func() { s.deadUpTo = s.dialed }) }

func (s *simulatedServer) count(code int) (n int) {
	s.with(func() { n = s.requests[code] })
	return n
}

func (s *simulatedServer) connections() (n int) {
	s.with(func() { n = s.open })
	return n
}

func (s *simulatedServer) serve(conn net.Conn) {
	var number int
	s.with(func() { number, s.dialed, s.open = s.dialed, s.dialed+1, s.open+1 })
	defer s.with(func() { s.open-- })
	for {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		_, _ = io.ReadFull(conn, frame[4:])
		request, err := remoting.Decode(frame)
		if err != nil {
			return
		}
		response, _ := (&remoting.Frame{
			Opaque: request.Opaque, Flag: remoting.FlagResponse,
			Fields: protocol.SendResponse{OffsetIDs: "0"}.Fields(), Body: s.route.Encode(protocol.StandardJSON),
		}).Append(nil)
		s.with(func() {
			if s.requests[request.Code]++; !s.mute && number >= s.deadUpTo {
				backlog := max(time.Until(s.freeAt), 0) + s.perByte*time.Duration(len(request.Body))
				s.freeAt = time.Now().Add(backlog)
				time.AfterFunc(backlog+s.latency, func() { _, _ = conn.Write(response) })
			}
		})
	}
}

// simulation is a producer with default options, two nameservers and some brokers.
type simulation struct {
	*WithT
	*producer.Producer
	ctx     context.Context
	servers map[string]*simulatedServer // by host: "ns1", "ns2", "a" and "b"
}

func simulate(t *testing.T, name string, brokers int, test func(*simulation)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &simulation{WithT: NewWithT(t), ctx: t.Context(), servers: make(map[string]*simulatedServer)}
			var route protocol.RouteData
			add := func(host string) {
				s.servers[host] = &simulatedServer{route: route, latency: simulatedLatency, requests: make(map[int]int)}
			}
			for _, host := range []string{"a", "b"}[:brokers] {
				route.Brokers = append(route.Brokers, protocol.BrokerData{Name: host, Addrs: map[int64]string{protocol.MasterID: host + ":1"}})
				route.Queues = append(route.Queues, protocol.QueueData{Broker: host, Perm: protocol.PermWrite, WriteQueues: 4})
				add(host)
			}
			add("ns1")
			add("ns2")

			var err error
			s.Producer, err = producer.New(producer.WithNameServers("ns1", "ns2"), producer.WithoutNetpoll(), producer.WithDialer(s.dial))
			s.Expect(err).NotTo(HaveOccurred())
			defer s.Close(s.ctx)
			test(s)
		})
	})
}

func (s *simulation) dial(_ context.Context, _, addr string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(addr)
	near, far := net.Pipe()
	go s.servers[host].serve(far)
	return near, err
}

// timedSend is the end of a blocking send, and how long it took.
type timedSend struct {
	producer.Result
	Err  error
	Took time.Duration
}

func (s *simulation) send() timedSend {
	start := time.Now()
	result, err := s.Send(s.ctx, &producer.Message{Topic: "orders", Body: []byte("x")})
	return timedSend{result, err, time.Since(start)}
}

// sendFor makes 200 sends a second, and returns them in the order of their start.
func (s *simulation) sendFor(d time.Duration) []timedSend {
	const interval = time.Second / 200
	sends := make([]timedSend, d/interval)
	var senders sync.WaitGroup
	for i := range sends {
		senders.Go(func() { sends[i] = s.send() })
		time.Sleep(interval)
	}
	senders.Wait()
	return sends
}

func (s *simulation) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *simulation) expectSuccess(sends []timedSend) {
	for _, send := range sends {
		s.Expect(send.Err).NotTo(HaveOccurred())
	}
}

func takeAbout(d time.Duration) OmegaMatcher {
	return HaveField("Took", BeNumerically("~", d, 10*time.Millisecond))
}

func TestFailoverInSimulatedTime(t *testing.T) {
	simulate(t, "an idle producer adds no delay", 2, func(s *simulation) {
		s.send()
		s.pass(time.Second)
		s.Expect(s.send()).To(HaveField("Took", simulatedLatency))
	})

	simulate(t, "a broker that falls silent delays under 1% of sends, by a third of their budget", 2, func(s *simulation) {
		s.sendFor(time.Second)
		s.servers["a"].setMute(true)
		sends := s.sendFor(8 * time.Second)
		s.expectSuccess(sends)
		delayed := slices.DeleteFunc(sends, func(send timedSend) bool { return send.Took < 100*time.Millisecond })
		s.Expect(len(delayed)).To(BeNumerically("<", 16))
		s.Expect(delayed).To(HaveEach(takeAbout(time.Second)))
	})

	simulate(t, "a broker that comes back is used again within 5 s, however long it was away", 2, func(s *simulation) {
		s.servers["a"].setMute(true)
		s.sendFor(time.Second)
		s.pass(time.Minute)
		s.servers["a"].setMute(false)
		s.Expect(s.sendFor(5 * time.Second)).To(ContainElement(HaveField("Queue.Broker", "a")))
	})

	for name, brokers := range map[string]int{"the only broker": 1, "each of two brokers": 2} {
		simulate(t, "all sends succeed, with one request once it is known, if "+name+" is 1.5 s late", brokers, func(s *simulation) {
			s.sendFor(time.Second)
			for _, host := range []string{"a", "b"}[:brokers] {
				s.servers[host].setLatency(1500 * time.Millisecond)
			}
			sends := s.sendFor(10 * time.Second)
			s.expectSuccess(sends)
			s.Expect(sends[len(sends)/4:]).To(HaveEach(HaveField("Attempts", 1)))
		})
	}

	simulate(t, "a late acknowledgement completes a message that has moved on, and counts as latency", 2, func(s *simulation) {
		s.servers["a"].setLatency(1500 * time.Millisecond)
		s.servers["b"].setLatency(1500 * time.Millisecond)
		s.Expect(s.send()).To(And(HaveField("Err", Succeed()), HaveField("Attempts", 2), takeAbout(1500*time.Millisecond)))
		s.Expect(s.Stats().Brokers).To(ContainElement(HaveField("Latency", 1500*time.Millisecond)))
	})

	simulate(t, "a backlog that builds up at two brokers sends nothing twice", 2, func(s *simulation) {
		for _, host := range []string{"a", "b"} {
			s.servers[host].perByte = 3 * time.Microsecond // about 5,000 messages a second
		}
		s.sendFor(100 * time.Millisecond)
		for range 30_000 {
			s.Expect(s.SendAsync(s.ctx, &producer.Message{Topic: "orders", Body: []byte("x")}, nil)).To(Succeed())
		}
		s.Expect(s.Flush(s.ctx)).To(Succeed())
		s.Expect(s.Stats().Retries).To(BeZero())
	})

	simulate(t, "a silent first nameserver delays the first send by 200 ms", 1, func(s *simulation) {
		s.servers["ns1"].setMute(true)
		s.Expect(s.send()).To(And(HaveField("Err", Succeed()), takeAbout(200*time.Millisecond)))
	})

	simulate(t, "dead connections to the nameservers are replaced", 1, func(s *simulation) {
		s.servers["ns1"].setMute(true)
		s.Expect(s.Ping(s.ctx)).To(Succeed())
		s.servers["ns2"].silenceConnections()
		s.Expect(s.Ping(s.ctx)).To(Succeed())
	})

	simulate(t, "a dead connection to the only broker is replaced within 5 s", 1, func(s *simulation) {
		s.send()
		s.servers["a"].silenceConnections()
		s.expectSuccess(s.sendFor(8 * time.Second)[1000:])
	})
}

func TestBudgetsInSimulatedTime(t *testing.T) {
	simulate(t, "a blocking send has 3 s for look-up and attempts together", 2, func(s *simulation) {
		s.servers["ns1"].setMute(true)
		s.servers["ns2"].setLatency(time.Second)
		s.servers["a"].setMute(true)
		s.servers["b"].setMute(true)
		s.Expect(s.send()).To(And(HaveField("Err", MatchError(context.DeadlineExceeded)), takeAbout(3*time.Second)))
	})

	simulate(t, "an async message spends its budget, and no retry, on the only broker while that is silent", 1, func(s *simulation) {
		s.servers["a"].setMute(true)
		f, err := s.SendFuture(s.ctx, &producer.Message{Topic: "orders", Body: []byte("x")})
		s.Expect(err).NotTo(HaveOccurred())
		result, err := f.Wait(s.ctx)
		s.Expect(result.Attempts).To(Equal(1))
		var failure *producer.SendError
		s.Expect(errors.As(err, &failure)).To(BeTrue())
		s.Expect(failure.Elapsed).To(BeNumerically("~", 2*time.Minute, time.Second))
		s.Expect(err).To(And(MatchError(producer.MaybeDelivered, "maybe delivered"), MatchError(producer.Retryable, "retryable")))
	})

	simulate(t, "an async message waits 2 minutes for a route", 1, func(s *simulation) {
		s.servers["ns1"].setMute(true)
		s.servers["ns2"].setMute(true)
		start := time.Now()
		s.Expect(s.SendAsync(s.ctx, &producer.Message{Topic: "orders", Body: []byte("x")}, nil)).To(Succeed())
		s.Expect(s.Flush(s.ctx)).To(MatchError(producer.ErrNoNameServer))
		s.Expect(time.Since(start)).To(BeNumerically("~", 2*time.Minute, 10*time.Millisecond))
	})
}

func TestUpkeepInSimulatedTime(t *testing.T) {
	simulate(t, "a producer in use sends a heartbeat and refreshes its route every 30 s", 1, func(s *simulation) {
		for range 10 {
			s.send()
			s.pass(10 * time.Second)
		}
		s.Expect(s.servers["a"].count(protocol.Heartbeat)).To(Equal(4))
		s.Expect(s.servers["ns1"].count(protocol.GetRoute)).To(Equal(4))
	})

	simulate(t, "an idle producer stops looking a route up after 10 minutes", 1, func(s *simulation) {
		s.send()
		s.pass(time.Hour)
		s.Expect(s.servers["ns1"].count(protocol.GetRoute)).To(BeNumerically("~", 20, 1)) // one every 30 s
	})

	simulate(t, "an idle producer drops its topics and connections, and can still send", 1, func(s *simulation) {
		s.send()
		s.pass(20 * time.Minute)
		s.Expect(s.Stats()).To(And(HaveField("Topics", 0), HaveField("Brokers", BeEmpty())))
		for host, server := range s.servers {
			s.Expect(server.connections()).To(BeZero(), host)
		}
		s.Expect(s.send()).To(HaveField("Err", Succeed()))
	})
}
