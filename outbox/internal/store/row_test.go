package store

import (
	"bytes"
	"errors"
	"testing"

	"github.com/liftoff/liftoff/producer"
)

// FuzzRowMessage checks that any attributes are either refused as an invalid message,
// or give one that is stored the same way each time.
func FuzzRowMessage(f *testing.F) {
	f.Add([]byte(`{"tag":"t","keys":["k"],"properties":{"p":"v"},"timeout_ns":1,"delay_level":2,"flag":-3}`))
	f.Add([]byte(`{"queue":{"broker":"b","id":1},"deliver_at_ms":0}`))
	f.Add([]byte(`{"flag":1e99}`))
	f.Fuzz(func(t *testing.T, attributes []byte) {
		restored := func(r Row) (Row, error) {
			m, err := r.Message()
			if err != nil {
				return Row{}, err
			}
			return newRow(&m)
		}
		first, err := restored(Row{attributes: attributes})
		if errors.Is(err, producer.ErrInvalidMessage) {
			return
		}
		second, again := restored(first)
		if err != nil || again != nil || !bytes.Equal(first.attributes, second.attributes) {
			t.Fatalf("%s became %s (%v) and then %s (%v)", attributes, first.attributes, err, second.attributes, again)
		}
	})
}
