package protocol

import (
	"fmt"
	"strings"

	"github.com/liftoff/liftoff/internal/remoting"
)

// The longest names that a broker takes, namespace included.
const (
	MaxTopicLength = 127
	MaxGroupLength = 255
)

// Topics, and prefixes of topics, that mean something to a broker.
const (
	DefaultTopic     = "TBW102" // the template of automatically created topics
	TraceTopic       = "RMQ_SYS_TRACE_TOPIC"
	ScheduleTopic    = "SCHEDULE_TOPIC_XXXX"
	HalfTopic        = "RMQ_SYS_TRANS_HALF_TOPIC"
	TimerTopic       = "rmq_sys_wheel_timer"
	RetryPrefix      = "%RETRY%"
	DeadLetterPrefix = "%DLQ%"
)

// DefaultTopicQueues is how many queues a producer asks for on each broker
// when its send creates a topic.
const DefaultTopicQueues = 4

// ReplyTopic returns the topic that carries the replies of a cluster.
func ReplyTopic(cluster string) string { return cluster + "_REPLY_TOPIC" }

// CheckTopic says why name cannot be a topic's, or returns nil. It does not
// apply [IsForbiddenTopic].
func CheckTopic(name string) error { return checkName("topic", name, MaxTopicLength) }

// CheckGroup says why name cannot be a group's, or returns nil.
func CheckGroup(name string) error { return checkName("group", name, MaxGroupLength) }

// CheckNamespace says why name cannot be a namespace's, or returns nil. It must
// leave room for its separator and a topic, and empty means none.
func CheckNamespace(name string) error {
	if name == "" {
		return nil
	}
	return checkName("namespace", name, MaxTopicLength-2)
}

func checkName(kind, name string, limit int) error {
	if name == "" {
		return fmt.Errorf("%s is empty", kind)
	}
	for _, r := range name {
		if !isNameCharacter(r) {
			return fmt.Errorf("%s %.*q has the character %q; only ASCII letters, digits and %%-_| are allowed", kind, limit, name, r)
		}
	}
	if len(name) > limit {
		return fmt.Errorf("%s has %d characters; the limit is %d", kind, len(name), limit)
	}
	return nil
}

func isNameCharacter(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' ||
		r == '-' || r == '_' || r == '%' || r == '|'
}

// IsForbiddenTopic reports whether brokers refuse every send to the topic.
func IsForbiddenTopic(name string) bool {
	switch name {
	case ScheduleTopic, HalfTopic, "RMQ_SYS_TRANS_OP_HALF_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC",
		"SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT":
		return true
	default:
		return false
	}
}

// IsSystemTopic reports whether the topic is one of RocketMQ's own.
func IsSystemTopic(name string) bool {
	switch name {
	case DefaultTopic, TraceTopic, "BenchmarkTest", "CHECKPOINT_TOPIC":
		return true
	default:
		return IsForbiddenTopic(name) || strings.HasPrefix(name, "rmq_sys_")
	}
}

// WithNamespace returns a topic or group as it is known inside the namespace
// ns: "ns%name", after any retry or dead-letter prefix. System names, and names
// that are in ns already, stay as they are.
func WithNamespace(ns, name string) string {
	if ns == "" || name == "" || IsSystemTopic(name) || strings.HasPrefix(name, "CID_RMQ_SYS_") {
		return name
	}
	prefix, rest := cutTopicPrefix(name)
	if _, ok := cutNamespace(ns, rest); ok {
		return name
	}
	return prefix + ns + "%" + rest
}

// WithoutNamespace undoes [WithNamespace]. A name outside ns stays as it is.
func WithoutNamespace(ns, name string) string {
	prefix, rest := cutTopicPrefix(name)
	if bare, ok := cutNamespace(ns, rest); ok {
		return prefix + bare
	}
	return name
}

func cutTopicPrefix(name string) (prefix, rest string) {
	for _, prefix := range [...]string{RetryPrefix, DeadLetterPrefix} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			return prefix, rest
		}
	}
	return "", name
}

func cutNamespace(ns, name string) (bare string, ok bool) {
	rest, ok := strings.CutPrefix(name, ns)
	if ns == "" || !ok {
		return "", false
	}
	return strings.CutPrefix(rest, "%")
}

// AddNamespace names a namespace in the fields of a request, as the Java client's
// setNamespaceV2 does. An empty one adds nothing.
func AddNamespace(f *remoting.Frame, namespace string) {
	if namespace != "" {
		f.Fields.Add("ns", namespace)
		f.Fields.Add("nsd", "true")
	}
}
