package broker

import "github.com/liftoff/liftoff/internal/protocol"

// Code is the result that a response carries. Any number can be injected.
type Code int

// The results of a send that was stored, but not as safely as configured.
const (
	FlushDiskTimeout  Code = 10
	SlaveNotAvailable Code = 11
	FlushSlaveTimeout Code = 12
)

// The results with which a broker refuses.
const (
	SystemError         Code = 1
	SystemBusy          Code = 2
	NotSupported        Code = 3
	MessageIllegal      Code = 13
	ServiceNotAvailable Code = 14
	NoPermission        Code = 16
	TopicNotExist       Code = 17
	InvalidParameter    Code = 29
	FlowControl         Code = 215
	GoAway              Code = 1500
)

// String returns RocketMQ's name for the code, such as "SYSTEM_BUSY".
func (c Code) String() string { return protocol.ResultName(int(c)) }

func (c Code) stores() bool {
	return c == FlushDiskTimeout || c == SlaveNotAvailable || c == FlushSlaveTimeout
}
