package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// maxRequestValues bounds a request's JSON body, in which a value of three bytes
// can decode to a hundred. It leaves room for a broker's 50,000 topics.
const maxRequestValues = 600_000

// unmarshalRequest is [json.Unmarshal] for a body that a server is sent.
func unmarshalRequest[T any](body []byte, into *T) error {
	if bytes.Count(body, []byte(",")) >= maxRequestValues {
		return fmt.Errorf("it has more than %d values", maxRequestValues)
	}
	return json.Unmarshal(body, into)
}
