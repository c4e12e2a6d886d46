package protocol_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
)

// facts lists all that r says.
func facts(r protocol.Refusal) []string {
	var held []string
	for fact, holds := range map[string]bool{
		"retry": r.Remedy() == protocol.Retry, "free": r.Remedy() == protocol.RetryFree, "doubt": r.MaybeStored(),
		"batch": r.BlamesBatch(), "route": r.BlamesRoute(), "broker": r.BlamesBroker(),
		"unauthorized": r.Unauthorized(), "right": r.LacksRight(), "topic": r.TopicNotFound(),
		"unsupported": r.Unsupported(), "keys": r.NeedsKeys(), "undurable": r.NotDurable(),
	} {
		if holds {
			held = append(held, fact)
		}
	}
	return held
}

var _ = DescribeTable("A refusal means what a real server means by",
	func(code int, remark, want string) {
		Expect(facts(protocol.Refusal{Code: code, Remark: remark})).To(ConsistOf(strings.Fields(want)))
	},
	func(code int, remark, _ string) string { return fmt.Sprintf("code %d, %q", code, remark) },
	Entry(nil, 2, "[TIMEOUT_CLEAN_QUEUE]broker busy, start flow control for a while", "free broker"),
	Entry(nil, 2, "[REJECTREQUEST]system busy, start flow control for a while", "free broker route"),
	Entry(nil, 2, "[PC_SYNCHRONIZED]broker busy, start flow control for a while", "retry doubt broker route"),
	Entry(nil, 1, "[PC_SYNCHRONIZED]broker busy, start flow control for a while", "retry doubt broker route"),
	Entry(nil, 1, "in-sync replicas not enough", "retry doubt broker route"),
	Entry(nil, 1, "UNKNOWN_ERROR", "retry doubt broker route"),
	Entry(nil, 14, "service not available now", "free broker route"),
	Entry(nil, 215, "", "free broker"),
	Entry(nil, 1, "broker unable to service, until 2030-01-01 00:00:00,000", "free broker"),
	Entry(nil, 1, "timer message is under flow control, max num limit is 2", "free"),
	Entry(nil, 29, "request queueId[4] is illegal, TopicConfig [topicName=orders]", "free route"),
	Entry(nil, 1, "request queueId[4] is illegal, TopicConfig [topicName=orders]", "free route"),
	Entry(nil, 29, "The specified topic contains illegal characters", "batch"),
	Entry(nil, 13, "Required message key is missing", "keys batch"),
	Entry(nil, 1, "java.lang.RuntimeException: message body size exceeded", "batch"),
	Entry(nil, 17, "topic[orders] not exist", "retry route topic"),
	Entry(nil, 13, "TopicMessageType validate failed, the expected type is UNSPECIFIED, but actual type is NORMAL", "retry topic"),
	Entry(nil, 13, "TopicMessageType validate failed, the expected type is FIFO, but actual type is NORMAL", "batch"),
	Entry(nil, 1, "accurate timer message is not enabled, timerWheelEnable is false", "unsupported"),
	Entry(nil, 16, "the broker[127.0.0.1] sending transaction message is forbidden", "unsupported"),
	Entry(nil, 16, "recall failed, operation is forbidden", "unsupported"),
	Entry(nil, 16, "the broker[127.0.0.1] sending message is forbidden", "retry broker route"),
	Entry(nil, 1, "org.apache.rocketmq.acl.common.AclException: No accessKey is configured", "unauthorized"),
	Entry(nil, 16, "check signature failed.", "unauthorized"),
	Entry(nil, 1, "check signature failed.", "unauthorized"),
	Entry(nil, 1, "User:mistyped is not found.", "unauthorized"),
	Entry(nil, 1, "username cannot be null.", "unauthorized"),
	Entry(nil, 1, "User:checkout has no permission to access Topic:TBW102 from 127.0.0.1, no matched policies.", "unauthorized right"),
	Entry(nil, 12, "", "doubt undurable"),
	Entry(nil, 999, "", "doubt"),
)
