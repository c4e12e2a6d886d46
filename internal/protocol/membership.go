package protocol

// ParseConsumerList decodes a [ConsumerList].
func ParseConsumerList(body []byte) (ConsumerList, error) {
	return parseJSON[ConsumerList]("list of consumers", body)
}

// ParseLockResponse decodes a [LockResponse].
func ParseLockResponse(body []byte) (LockResponse, error) {
	return parseJSON[LockResponse]("list of locks", body)
}
