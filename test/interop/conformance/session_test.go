package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/test/interop/internal/rocketmq"
)

// silence is how long a script waits for an answer that it does not expect.
const silence = 300 * time.Millisecond

// A session is one playing of a script. Its topic has two queues, and its group is new.
type session struct {
	side
	ctx                context.Context
	topic, group       string
	broker, nameServer *link
	transcript         []string
	links              []*link
}

func transcribe(ctx context.Context, on side, name string, play func(*session)) []string {
	s := &session{side: on, ctx: ctx, topic: name, group: name + "-group"}
	defer func() {
		for _, l := range s.links {
			l.close()
		}
	}()
	s.broker, s.nameServer = s.dial(s.brokerAddr), s.dial(s.nameServerAddr)
	s.broker.must(createTopic(s.topic, 2))
	play(s)
	return s.transcript
}

func (s *session) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	GinkgoWriter.Println(text)
	s.transcript = append(s.transcript, text)
}

// await lets time pass until done reports true.
func (s *session) await(what string, done func() bool) {
	GinkgoHelper()
	Eventually(s.ctx, func() bool {
		s.pass(10 * time.Millisecond)
		return done()
	}).WithTimeout(15*time.Second).WithPolling(time.Millisecond).Should(BeTrue(), "waiting for %s", what)
}

// fields are a request's, or a message's properties.
type fields = map[string]string

// A request is written out field by field, so that it can be as wrong as a script likes.
type request struct {
	code   int
	fields fields
	body   string
}

// with returns r with a field set, or removed if its value is "".
func (r request) with(name string, value any) request {
	changed := fields{}
	maps.Copy(changed, r.fields)
	changed[name] = fmt.Sprint(value)
	r.fields = changed
	return r
}

func (r request) withCode(code int) request    { r.code = code; return r }
func (r request) withBody(body string) request { r.body = body; return r }

// A link is a connection of a session.
type link struct {
	*session
	conn     *remoting.Conn
	close    func()
	encoding remoting.Encoding
	// accessKey, if not empty, signs each request with secret and token.
	accessKey, secret, token string
	// pushed holds the requests that the server has made, each answered with success.
	pushed chan *remoting.Frame
}

func (s *session) dial(addr string) *link { return s.dialAs(addr, protocol.Version533) }

func (s *session) dialAs(addr string, clientVersion int) *link {
	GinkgoHelper()
	l := &link{session: s, pushed: make(chan *remoting.Frame, 100)}
	if s.hasAccounts {
		l.accessKey, l.secret = rocketmq.AdminAccessKey, rocketmq.AdminSecretKey
	}
	client := remoting.NewClient(remoting.ClientConfig{Config: remoting.Config{
		Transport: remoting.Standard,
		Version:   clientVersion,
		Handler: func(r *remoting.Request) {
			l.pushed <- r.Frame
			r.Reply(&remoting.Frame{})
		},
	}})
	l.close, s.links = client.Close, append(s.links, l)
	var err error
	l.conn, err = client.Conn(s.ctx, remoting.Endpoint{Addr: addr})
	Expect(err).NotTo(HaveOccurred())
	return l
}

func (l *link) frame(r request) *remoting.Frame {
	f := &remoting.Frame{Encoding: l.encoding, Code: r.code, Body: []byte(r.body)}
	for _, name := range slices.Sorted(maps.Keys(r.fields)) {
		f.Fields.Add(name, r.fields[name])
	}
	if l.accessKey != "" {
		protocol.Sign(f, l.accessKey, l.secret, l.token)
	}
	return f
}

// call returns the answer to r, and keeps it out of the transcript.
func (l *link) call(r request) *remoting.Frame {
	GinkgoHelper()
	response, err := l.conn.Call(l.ctx, l.frame(r))
	Expect(err).NotTo(HaveOccurred(), "request %d", r.code)
	return response
}

// must is call for a step that prepares others, and has to succeed.
func (l *link) must(r request) *remoting.Frame {
	GinkgoHelper()
	response := l.call(r)
	Expect(response.Code).To(BeZero(), "request %d: %s", r.code, response.Remark)
	return response
}

// ask puts the answer to r into the transcript, and returns it.
func (l *link) ask(r request) *remoting.Frame {
	GinkgoHelper()
	response := l.call(r)
	l.noteAnswer(r, response)
	return response
}

// askInVain is ask for a request that may get no answer.
func (l *link) askInVain(r request) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(l.ctx, silence)
	defer cancel()
	response, err := l.conn.Call(ctx, l.frame(r))
	if errors.Is(err, context.DeadlineExceeded) {
		l.note("%d: no answer", r.code)
		return
	}
	Expect(err).NotTo(HaveOccurred())
	l.noteAnswer(r, response)
}

// begin sends r, and returns a function that waits for its answer and notes it.
func (l *link) begin(r request) (finish func()) {
	GinkgoHelper()
	answer := make(chan *remoting.Frame, 1)
	Expect(l.conn.CallAsync(l.ctx, l.frame(r), 0, func(f *remoting.Frame, _ error) { answer <- f })).To(Succeed())
	return func() {
		var response *remoting.Frame
		Eventually(l.ctx, answer).Should(Receive(&response))
		l.noteAnswer(r, response)
	}
}

func (l *link) tell(r request) {
	GinkgoHelper()
	Expect(l.conn.Oneway(l.ctx, l.frame(r), nil)).To(Succeed())
}

// hear waits for the server's next request, notes it and returns it.
func (l *link) hear() *remoting.Frame {
	GinkgoHelper()
	l.await("a request from the server", func() bool { return len(l.pushed) > 0 })
	f := <-l.pushed
	l.notePush(f)
	return f
}
