package route_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/route"
)

var _ = Describe("A list of nameservers", func() {
	DescribeTable("is read as people type it", func(list string, addrs ...string) {
		Expect(route.ParseNameServers(list)).To(Equal(addrs))
	},
		Entry("with a host name", "mq-1.example.com:9877", "mq-1.example.com:9877"),
		Entry("with a container's name", "rmq_namesrv", "rmq_namesrv:9876"),
		Entry("without a port", "192.0.2.1", "192.0.2.1:9876"),
		Entry("with an http prefix and a slash", "HTTP://MQ-1:9876/", "mq-1:9876"),
		Entry("with IPv6 and a port", "[2001:db8::1]:9877", "[2001:db8::1]:9877"),
		Entry("with IPv6 in brackets alone", "[::1]", "[::1]:9876"),
		Entry("with bare IPv6", "::1", "[::1]:9876"),
		Entry("with IPv6 and a port but no brackets, as Java writes it", "0:0:0:0:0:0:0:1:9877", "[0:0:0:0:0:0:0:1]:9877"),
		Entry("with a zone, whose case matters", "[fe80::1%enP2s1]:9876", "[fe80::1%enP2s1]:9876"),
		Entry("split by semicolons", "a:1;b:2", "a:1", "b:2"),
		Entry("split by commas and spaces", "a:1, b:2 c:3", "a:1", "b:2", "c:3"),
		Entry("with a trailing separator and line end", "a:1;b:2;\r\n", "a:1", "b:2"),
		Entry("with the punctuation of a Chinese keyboard", "a：1；b:2，c:3", "a:1", "b:2", "c:3"),
		Entry("in the quotes that an env file keeps", `"a:1;b:2"`, "a:1", "b:2"),
		Entry("saved with a byte order mark", "\ufeffa:1", "a:1"),
		Entry("with repeats", "b;a;B:9876", "b:9876", "a:9876"),
	)

	It("may come in several parts", func() {
		Expect(route.ParseNameServers("a;b", "", "c")).To(Equal([]string{"a:9876", "b:9876", "c:9876"}))
	})

	DescribeTable("is refused, naming the entry and the cause", func(entry, cause string) {
		Expect(route.ParseNameServers("good:9876;" + entry)).Error().
			To(MatchError(And(ContainSubstring(`"`+entry+`"`), ContainSubstring(cause))))
	},
		Entry("for a port out of range", "mq:65536", "port"),
		Entry("for port zero", "mq:0", "port"),
		Entry("for a port that is no number", "mq:98x6", "port"),
		Entry("for an empty port", "mq:", "port"),
		Entry("for a port alone", "9876", "host"),
		Entry("for an empty host", ":9876", "host"),
		Entry("for a mistyped IPv4 address", "192.0.2:9876", "host"),
		Entry("for a variable that was not expanded", "${NAMESRV}", "host"),
		Entry("for a stray character inside a name", "mq@home:9876", "host"),
		Entry("for a URL with a path", "http://mq:8080/rocketmq/nsaddr", "URL"),
		Entry("for another scheme", "https://mq:9876", "URL"),
		Entry("for an open bracket", "[::1:9876", "]"),
		Entry("for IPv6 whose end may be a port", "::1:9876", "write [::1]:9876 or [::1:9876]"),
	)

	It("is refused if it is empty", func() {
		Expect(route.ParseNameServers(" ;\n")).Error().To(MatchError(ContainSubstring("no nameserver")))
	})
})

var _ = Describe("An address server", func() {
	resolve := func(ctx context.Context, status int, body string) ([]string, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
		defer server.Close()
		return route.HTTPResolver(server.URL, nil)(ctx)
	}

	It("gives the nameservers", func(ctx SpecContext) {
		Expect(resolve(ctx, http.StatusOK, "a:1;b\n")).To(Equal([]string{"a:1", "b:9876"}))
	})

	DescribeTable("gives an error with the cause", func(ctx SpecContext, status int, body, cause string) {
		Expect(resolve(ctx, status, body)).Error().To(MatchError(And(HavePrefix("address server"), ContainSubstring(cause))))
	},
		Entry("for a bad status", http.StatusNotFound, "missing", "404"),
		Entry("for a web page", http.StatusOK, "<html>Sign in</html>", "<html>"),
		Entry("for an empty list", http.StatusOK, "", "no nameserver"),
		Entry("for a list over 64 KiB", http.StatusOK, strings.Repeat("a;", 32<<10+1), "too large"),
	)
})
