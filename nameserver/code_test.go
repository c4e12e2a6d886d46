package nameserver_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/nameserver"
)

var _ = DescribeTable("A result code has RocketMQ's number for",
	func(code nameserver.Code, name string) { Expect(code.String()).To(Equal(name)) },
	EntryDescription("%[2]s"),
	Entry(nil, nameserver.SystemError, "SYSTEM_ERROR"),
	Entry(nil, nameserver.SystemBusy, "SYSTEM_BUSY"),
	Entry(nil, nameserver.NotSupported, "REQUEST_CODE_NOT_SUPPORTED"),
	Entry(nil, nameserver.NoPermission, "NO_PERMISSION"),
	Entry(nil, nameserver.TopicNotExist, "TOPIC_NOT_EXIST"),
	Entry(nil, nameserver.GoAway, "GO_AWAY"),
)
