package broker_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
)

var _ = DescribeTable("A result code has RocketMQ's number for",
	func(code broker.Code, name string) { Expect(code.String()).To(Equal(name)) },
	EntryDescription("%[2]s"),
	Entry(nil, broker.FlushDiskTimeout, "FLUSH_DISK_TIMEOUT"),
	Entry(nil, broker.SlaveNotAvailable, "SLAVE_NOT_AVAILABLE"),
	Entry(nil, broker.FlushSlaveTimeout, "FLUSH_SLAVE_TIMEOUT"),
	Entry(nil, broker.SystemError, "SYSTEM_ERROR"),
	Entry(nil, broker.SystemBusy, "SYSTEM_BUSY"),
	Entry(nil, broker.NotSupported, "REQUEST_CODE_NOT_SUPPORTED"),
	Entry(nil, broker.MessageIllegal, "MESSAGE_ILLEGAL"),
	Entry(nil, broker.ServiceNotAvailable, "SERVICE_NOT_AVAILABLE"),
	Entry(nil, broker.NoPermission, "NO_PERMISSION"),
	Entry(nil, broker.TopicNotExist, "TOPIC_NOT_EXIST"),
	Entry(nil, broker.InvalidParameter, "INVALID_PARAMETER"),
	Entry(nil, broker.FlowControl, "FLOW_CONTROL"),
	Entry(nil, broker.GoAway, "GO_AWAY"),
)
