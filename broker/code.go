package broker

import "github.com/liftoff/liftoff/internal/protocol"

// Code is the result that a response carries. Any number can be injected.
type Code int

// The results of a send that was stored, but not as safely as configured.
const (
	FlushDiskTimeout  Code = protocol.FlushDiskTimeout
	SlaveNotAvailable Code = protocol.SlaveNotAvailable
	FlushSlaveTimeout Code = protocol.FlushSlaveTimeout
)

// The results with which a broker refuses.
const (
	SystemError         Code = protocol.SystemError
	SystemBusy          Code = protocol.SystemBusy
	NotSupported        Code = protocol.NotSupported
	MessageIllegal      Code = protocol.MessageIllegal
	ServiceNotAvailable Code = protocol.ServiceNotAvailable
	NoPermission        Code = protocol.NoPermission
	TopicNotExist       Code = protocol.TopicNotExist
	InvalidParameter    Code = protocol.InvalidParameter
	FlowControl         Code = protocol.FlowControl
	GoAway              Code = protocol.GoAway
)

// String returns RocketMQ's name for the code, such as "SYSTEM_BUSY".
func (c Code) String() string { return protocol.ResultName(int(c)) }

func (c Code) stores() bool {
	return c == FlushDiskTimeout || c == SlaveNotAvailable || c == FlushSlaveTimeout
}
