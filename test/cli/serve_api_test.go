package cli_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

// site is a running serve, and a shell that is pointed at it.
type site struct {
	*shell

	session         *gexec.Session
	nameServer, url string
}

func startSite(ctx context.Context, sh *shell, flags ...string) site {
	GinkgoHelper()
	session := sh.start(nil, append([]string{"serve", "--listen=127.0.0.1:0", "--topic=orders:1"}, flags...)...)
	Eventually(session.Out).WithContext(ctx).Should(gbytes.Say(`\n`))
	awaitNote(ctx, session, "Try: ")
	printed := regexp.MustCompile(`page +(\S+)\n +nameserver +(\S+)`).FindStringSubmatch(string(session.Err.Contents()))
	Expect(printed).NotTo(BeNil())
	return site{sh.with("NAMESRV_ADDR=" + printed[2]), session, printed[2], printed[1]}
}

// object is JSON as a test in another language sees it.
type object = map[string]any

// try makes a call such as "GET /api/topics", and returns its status and answer.
func (s site) try(ctx context.Context, call, body string) (status int, answer object) {
	GinkgoHelper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(text, &answer)).To(Succeed(), "%s", text)
	return response.StatusCode, answer
}

func (s site) call(ctx context.Context, call, body string) object {
	GinkgoHelper()
	status, answer := s.try(ctx, call, body)
	Expect(status).To(Equal(http.StatusOK), "%v", answer)
	return answer
}

func (s site) get(ctx context.Context, path string) object {
	GinkgoHelper()
	return s.call(ctx, "GET /api/"+path, "")
}

// bodiesIn returns the bodies in a list of messages.
func bodiesIn(list object) (bodies []string) {
	for _, m := range list["messages"].([]any) {
		bodies = append(bodies, m.(object)["body"].(string))
	}
	return bodies
}

// have matches an object that has at least these fields.
func have(fields object) OmegaMatcher {
	var matchers []OmegaMatcher
	for name, value := range fields {
		if n, ok := value.(int); ok {
			value = float64(n)
		}
		matchers = append(matchers, HaveKeyWithValue(name, value))
	}
	return And(matchers...)
}

var _ = Describe("The JSON calls of serve", func() {
	var sh *shell
	BeforeEach(func() { sh = newShell() })

	It("show what a client sent as tail does, and find it by key, id and tag", patience, func(ctx SpecContext) {
		s := startSite(ctx, sh)
		id := strings.TrimSpace(s.run(ctx, "send", "orders", "first", "--tag=paid", "--key=A-1", "--property=region=eu", "--sharding-key=k").Out)
		tailed := decodeLines[object](s.run(ctx, "tail", "orders", "--json").Out)
		Expect(s.run(ctx, "send", "refunds", "second", "--key=A-17")).To(exit(0))

		Expect(s.get(ctx, "messages?topic=orders")["messages"]).To(ConsistOf(have(tailed[0])))
		Expect(s.get(ctx, "topics")["topics"]).To(HaveExactElements(have(object{"name": "orders", "messages": 1}), have(object{"name": "refunds"})))
		Expect(bodiesIn(s.get(ctx, "messages?q=A-1"))).To(HaveExactElements("second", "first"))
		for _, search := range []string{"key=A-1", "tag=paid", "id=" + id, "KEY=+A-1+"} {
			Expect(bodiesIn(s.get(ctx, "messages?"+search))).To(HaveExactElements("first"), search)
		}
	})

	It("give each message once, page by page, while more arrive", patience, func(ctx SpecContext) {
		s := startSite(ctx, sh, "--brokers=2")
		Expect(s.pipe(ctx, numberedLines(500), "send", "orders")).To(exit(0))
		var found []string
		for after, more := "", true; more; {
			list := s.get(ctx, "messages?limit=37&after="+after)
			found = append(found, bodiesIn(list)...)
			after, more = list["next"].(string)
			s.call(ctx, "POST /api/messages", `{"topic": "orders", "body": "late"}`)
		}
		Expect(found).To(ConsistOf(numbers(500)))
	})

	It("cut a body between characters, and give binary data as Base64", patience, func(ctx SpecContext) {
		s := startSite(ctx, sh)
		s.call(ctx, "POST /api/messages", "\ufeff{\r\n \"topic\": \"orders\",\r\n \"body\": \"Zürich\"\r\n}\r\n")
		s.call(ctx, "POST /api/messages", `{"topic": "orders", "body_base64": "AP8="}`)
		Expect(s.get(ctx, "messages?max_body=2")["messages"]).To(HaveExactElements(
			And(have(object{"body_base64": "AP8=", "size": 2}), Not(HaveKey("truncated"))),
			have(object{"body": "Z", "size": 7, "truncated": true})))
	})

	It("send to their own broker, whatever it advertises", patience, func(ctx SpecContext) {
		s := startSite(ctx, sh, "--advertise="+sh.broker().Addr())
		receipt := s.call(ctx, "POST /api/messages", `{"topic": "orders", "body": "A-17"}`)
		Expect(s.get(ctx, "messages")["messages"]).To(ConsistOf(have(receipt)))
	})

	It("show a timer until the clock is moved past it", patience, func(ctx SpecContext) {
		s := startSite(ctx, sh)
		s.call(ctx, "POST /api/messages", `{"topic": "orders", "body": "later", "delay_level": 18}`)
		Expect(s.get(ctx, "timers")["messages"]).To(ConsistOf(And(have(object{"topic": "orders", "body": "later"}), HaveKey("due_at"))))
		Expect(s.call(ctx, "POST /api/clock", `{"advance": "1h"}`)).To(have(object{"timers": 1, "ahead_ms": BeNumerically("~", 3_600_000, 60_000)}))
		Expect(s.call(ctx, "POST /api/clock", `{"advance": "1h"}`)).To(have(object{"timers": 0}))
		Expect(bodiesIn(s.get(ctx, "messages"))).To(ConsistOf("later"))
	})

	It("inject a fault that a client meets, and list the refusal", patience, func(ctx SpecContext) {
		s := startSite(ctx, sh)
		s.call(ctx, "POST /api/brokers/broker-a/faults", `{"type": "answer", "code": 13, "remark": "not today", "times": 2}`)
		Expect(s.run(ctx, "send", "orders", "refused")).To(exit(1, "not today"))
		status, answer := s.try(ctx, "POST /api/messages", `{"topic": "orders", "body": "refused"}`)
		Expect(status).To(Equal(http.StatusBadGateway))
		Expect(answer).To(have(object{"error": ContainSubstring("not today")}))
		Expect(s.run(ctx, "send", "orders", "stored")).To(exit(0))
		Expect(s.get(ctx, "refusals")["refusals"]).To(ContainElement(have(object{
			"server": "broker-a", "request": "send", "topic": "orders", "code": 13, "result": "MESSAGE_ILLEGAL", "reason": "not today", "count": 1,
		})))

		Expect(s.call(ctx, "POST /api/brokers/broker-a/faults", `{"type": "Size-Limit", "bytes": 2}`)["faults"]).To(ConsistOf(have(object{"type": "size_limit"})))
		Expect(s.run(ctx, "send", "orders", "long")).To(exit(1))
		Expect(s.call(ctx, "DELETE /api/brokers/broker-a/faults", "")["faults"]).To(BeEmpty())
		Expect(s.run(ctx, "send", "orders", "long")).To(exit(0))
	})

	DescribeTable("take a broker away and bring it back", func(ctx SpecContext, away, state, back string) {
		s := startSite(ctx, sh)
		Expect(s.call(ctx, "POST /api/brokers/broker-a/"+away, "")).To(have(object{"state": state}))
		Expect(s.run(ctx, "send", "orders", "A-17", "--timeout=200ms")).To(exit(1))
		Expect(s.call(ctx, "POST /api/brokers/broker-a/"+back, "")).To(have(object{"state": "running"}))
		Expect(s.run(ctx, "send", "orders", "A-18")).To(exit(0))
	},
		Entry("by killing it", patience, "kill", "down", "restart"),
		Entry("by stopping it", patience, "stop", "down", "restart"),
		Entry("by freezing it", patience, "freeze", "frozen", "thaw"),
	)

	It("empty the cluster and repair it, under a reader that goes on", patience, func(ctx SpecContext) {
		s := startSite(ctx, sh)
		s.call(ctx, "POST /api/messages", `{"topic": "orders", "body": "old"}`)
		s.call(ctx, "POST /api/messages", `{"topic": "created", "body": "later", "delay_level": 18}`)
		reader := s.start(nil, "tail", "orders", "-f")
		awaitNote(ctx, reader, "Following")
		s.call(ctx, "POST /api/brokers/broker-a/faults", `{"type": "answer", "code": 13}`)
		s.call(ctx, "POST /api/brokers/broker-a/kill", "")

		Expect(s.call(ctx, "POST /api/reset", "")).To(have(object{
			"timers": 0, "refusals": 0, "brokers": ConsistOf(have(object{"state": "running", "faults": BeEmpty()})),
		}))
		Expect(s.run(ctx, "send", "orders", "new")).To(exit(0))
		Expect(bodiesIn(s.get(ctx, "messages"))).To(ConsistOf("new"))
		Eventually(reader.Out).WithContext(ctx).Should(gbytes.Say("new\n"))
	})
})
