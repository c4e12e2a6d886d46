package producer

// The values of [BrokerError.Code] that a producer meets, under RocketMQ's names. One
// code can stand for several things, so prefer the Err variables, [Retryable] and
// [MaybeDelivered] where they answer the question.
const (
	CodeSystemError         = 1 // any exception, before the store or after it
	CodeSystemBusy          = 2
	CodeNotSupported        = 3
	CodeFlushDiskTimeout    = 10 // stored; see [ErrNotDurable]
	CodeSlaveNotAvailable   = 11 // stored; see [ErrNotDurable]
	CodeFlushSlaveTimeout   = 12 // stored; see [ErrNotDurable]
	CodeMessageIllegal      = 13
	CodeServiceNotAvailable = 14 // a full disk, a slave, or a broker that is stopping
	CodeVersionNotSupported = 15
	CodeNoPermission        = 16 // a lack of rights, a read-only broker, or a feature that is off
	CodeTopicNotExist       = 17
	CodeInvalidParameter    = 29
	CodeFlowControl         = 215
	CodeIllegalOperation    = 604 // a recall or a decision that comes too late, or is wrong
	CodeGoAway              = 1500
)
