package nameserver

import "github.com/liftoff/liftoff/internal/protocol"

// Code is the result that a response carries. Any number can be injected.
type Code int

// The results with which a nameserver refuses.
const (
	SystemError   Code = 1
	SystemBusy    Code = 2
	NotSupported  Code = 3
	NoPermission  Code = 16
	TopicNotExist Code = 17
	GoAway        Code = 1500
)

// String returns RocketMQ's name for the code, such as "SYSTEM_BUSY".
func (c Code) String() string { return protocol.ResultName(int(c)) }
