package producer_test

import (
	"fmt"

	"github.com/liftoff/liftoff/producer"
)

// apidiff cannot follow a type into another package, so the compiler holds what was
// released of those that are now aliases. api/README.md has the rest.
var (
	_ interface {
		error
		Unwrap() error
	} = &producer.BrokerError{Code: int(0), Remark: string("")}
	_ fmt.Formatter = producer.Credentials{AccessKey: string(""), SecretKey: string(""), Token: string("")}

	_ func(producer.Credentials) producer.Option                 = producer.WithCredentials
	_ func(func() (producer.Credentials, error)) producer.Option = producer.WithCredentialsProvider
)
