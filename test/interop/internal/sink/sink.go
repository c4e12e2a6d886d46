// Package sink is a nameserver and a broker in one that stores nothing and acknowledges every
// message, so that a producer is the only limit. It has every topic, and checks no signature.
package sink

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/liftoff/liftoff/test/interop/internal/load"
	"github.com/liftoff/liftoff/test/interop/internal/wire"
)

// Queues is how many each topic has.
const Queues = 4

const (
	offsetID     = "7F00000100002A9F0000000000000000,"
	maxBatchSize = 32767
	routeFormat  = `{"brokerDatas":[{"brokerAddrs":{"0":%q},"brokerName":"sink","cluster":"sink"}],"filterServerTable":{},` +
		`"queueDatas":[{"brokerName":"sink","perm":6,"readQueueNums":%[2]d,"writeQueueNums":%[2]d,"topicSysFlag":0}]}`
)

// Config describes a sink. The zero value is a prompt one without TLS.
type Config struct {
	Delay           time.Duration // of every answer
	CertPEM, KeyPEM []byte
}

// A Sink serves until its process ends.
type Sink struct {
	listener  net.Listener
	delay     time.Duration
	route     []byte
	offsetIDs string // a batch is answered with one for each message

	mu      sync.Mutex // guards offsets
	offsets map[string]*[Queues]int
}

// Start listens on a free loopback port.
func Start(config Config) (*Sink, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if config.CertPEM != nil {
		pair, err := tls.X509KeyPair(config.CertPEM, config.KeyPEM)
		if err != nil {
			listener.Close()
			return nil, err
		}
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}})
	}
	s := &Sink{
		listener:  listener,
		delay:     config.Delay,
		route:     fmt.Appendf(nil, routeFormat, listener.Addr(), Queues),
		offsetIDs: strings.Repeat(offsetID, maxBatchSize),
		offsets:   map[string]*[Queues]int{},
	}
	go s.accept()
	return s, nil
}

// Addr returns the address of both the nameserver and the broker.
func (s *Sink) Addr() string { return s.listener.Addr().String() }

func (s *Sink) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		go s.serve(conn)
	}
}

// serve answers all the requests of one read with one write.
func (s *Sink) serve(conn net.Conn) {
	defer conn.Close()
	write := func(answers []byte) { _, _ = conn.Write(answers) } // The next read fails too.
	if s.delay > 0 {
		line := newDelayLine(s.delay, write)
		defer line.close()
		write = line.write
	}
	var answers []byte
	reader, fields := wire.NewReader(conn), map[string]string{}
	for {
		request, err := reader.Next()
		if err != nil {
			return
		}
		clear(fields)
		body := s.handle(&request, fields)
		if request.Flag&(wire.FlagOneway|wire.FlagResponse) == 0 {
			header := wire.Header{Version: wire.Version, Opaque: request.Opaque, Flag: wire.FlagResponse, Fields: fields}
			answers = append(header.AppendBinary(answers, len(body)), body...)
		}
		if len(answers) > 0 && !reader.HasFrame() {
			write(answers)
			answers = answers[:0]
		}
	}
}

// handle fills in the fields of the answer, and returns its body.
func (s *Sink) handle(request *wire.Frame, answer map[string]string) []byte {
	switch request.Code {
	case wire.GetRoute:
		return s.route
	case wire.GetMaxOffset:
		_, offset := s.advance(request.Field("topic"), request.Field("queueId"), 0)
		answer["offset"] = strconv.Itoa(offset)
	case wire.SendMessage:
		s.acknowledge(request, answer, "topic", "queueId", "batch")
	case wire.SendMessageV2, wire.SendBatch:
		s.acknowledge(request, answer, "b", "e", "m")
	}
	return nil
}

func (s *Sink) acknowledge(request *wire.Frame, answer map[string]string, topicField, queueField, batchField string) {
	n := 1
	if string(request.Field(batchField)) == "true" {
		n = countEntries(request.Body)
	}
	queue, offset := s.advance(request.Field(topicField), request.Field(queueField), n)
	answer["msgId"] = s.offsetIDs[:n*len(offsetID)-1]
	answer["queueId"] = strconv.Itoa(queue)
	answer["queueOffset"] = strconv.Itoa(offset)
}

// advance counts n messages, and returns their queue and the offset of the first.
func (s *Sink) advance(topic, queueID []byte, n int) (queue, offset int) {
	queue, _ = strconv.Atoi(string(queueID))
	s.mu.Lock()
	defer s.mu.Unlock()
	offsets := s.offsets[string(topic)]
	if offsets == nil {
		offsets = new([Queues]int)
		s.offsets[string(topic)] = offsets
	}
	offsets[queue] += n
	return queue, offsets[queue] - n
}

func countEntries(batch []byte) (n int) {
	for ; len(batch) > 0; n++ {
		batch = batch[binary.BigEndian.Uint32(batch):]
	}
	return n
}

// A delayLine holds each write back for the same time, as a long wire does.
type delayLine struct {
	delay   time.Duration
	pending chan delayed
}

type delayed struct {
	due  time.Time
	data []byte
}

func newDelayLine(delay time.Duration, write func([]byte)) *delayLine {
	l := &delayLine{delay: delay, pending: make(chan delayed, 1<<14)}
	go func() {
		for d := range l.pending {
			load.SleepUntil(d.due)
			write(d.data)
		}
	}()
	return l
}

func (l *delayLine) write(data []byte) {
	l.pending <- delayed{time.Now().Add(l.delay), bytes.Clone(data)}
}
func (l *delayLine) close() { close(l.pending) }
