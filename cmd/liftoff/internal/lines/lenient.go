package lines

// These types read a record's fields as people write them, and print them one way.

import (
	"encoding/json"

	"github.com/liftoff/liftoff/internal/protocol"
)

// document is a string, or any other JSON as it is written.
type document string

func (d *document) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(d))
	}
	*d = document(data)
	return nil
}

// scalar is a string, or a number or a boolean as it is written.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '{' || data[0] == '[' {
		return json.Unmarshal(data, (*string)(s)) // for its error
	}
	return (*document)(s).UnmarshalJSON(data)
}

// properties is an object of scalars, in which null stands for none.
type properties map[string]string

func (p *properties) UnmarshalJSON(data []byte) error {
	var values map[string]*scalar
	if err := json.Unmarshal(data, &values); err != nil || values == nil {
		return err
	}
	*p = make(properties, len(values))
	for name, value := range values {
		if value != nil {
			(*p)[name] = string(*value)
		}
	}
	return nil
}

// keys is an array of scalars, or one scalar, in which spaces part keys as they do
// for RocketMQ.
type keys []string

func (k *keys) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != '{' {
		var one scalar
		err := one.UnmarshalJSON(data)
		*k = protocol.SplitKeys(string(one))
		return err
	}
	var values []scalar
	err := json.Unmarshal(data, &values)
	*k = make(keys, len(values))
	for i, value := range values {
		(*k)[i] = string(value)
	}
	return err
}
