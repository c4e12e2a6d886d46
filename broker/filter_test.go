package broker_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

func sqlPull(expression string) *remoting.Frame {
	return with(with(pull(0), "expressionType", "SQL92"), "subscription", expression)
}

func sqlCheck(expression string) *remoting.Frame {
	body := fmt.Appendf(nil, `{"subscriptionData":{"subString":%q,"expressionType":"SQL92"}}`, expression)
	return &remoting.Frame{Code: protocol.CheckClientConfig, Body: body}
}

func refuse(code int, words string) OmegaMatcher {
	return And(haveCode(code), HaveField("Remark", ContainSubstring(words)))
}

var _ = Describe("An SQL filter", func() {
	It("holds a pull until a message matches", inTime, func(ctx SpecContext) {
		c := dial(ctx, start().Addr())
		answer := c.begin(sqlPull("items > 1"))
		Expect(c.ask(send("small", "items", "1"))).To(beOK())
		Expect(c.ask(send("large", "items", "2"))).To(beOK())
		Eventually(ctx, answer).Should(Receive(HaveField("Body", And(ContainSubstring("large"), Not(ContainSubstring("small"))))))
	})

	It("that is bad is refused at a consumer's start, with the place", inTime, func(ctx SpecContext) {
		Expect(dial(ctx, start().Addr()).ask(sqlCheck("items != 1"))).To(refuse(protocol.SubscriptionParseFailed, `at "!= 1"`))
	})

	DescribeTable("is refused in a check and in a pull", func(ctx SpecContext, option broker.Option, expression string, refusal OmegaMatcher) {
		c := dial(ctx, start(option).Addr())
		Expect(c.ask(sqlCheck(expression))).To(refusal)
		Expect(c.ask(sqlPull(expression))).To(refusal)
	},
		Entry("when it is too long", inTime, broker.Option{}, strings.Repeat("a OR ", 4000)+"a", refuse(protocol.SubscriptionParseFailed, "limit is 16384")),
		Entry("when it is too deep", inTime, broker.Option{}, strings.Repeat("(", 4000), refuse(protocol.SubscriptionParseFailed, "100 deep")),
		Entry("when it is switched off", inTime, broker.WithoutSQLFilters(), "a > 1", refuse(protocol.SystemError, "SQL92")),
	)
})
