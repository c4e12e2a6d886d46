package lines_test

import (
	"bytes"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/lines"
	"github.com/liftoff/liftoff/producer"
)

// FuzzRecord checks that any body survives a line of JSON, even at the size limit.
func FuzzRecord(f *testing.F) {
	for _, seed := range []string{"A-17", "\x00\xff", "\ufeff\r\n", " ", string(bytes.Repeat([]byte{1}, 200<<10))} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if len(body) == 0 {
			t.Skip("no message is empty")
		}
		g := NewWithT(t)
		var record lines.Record
		record.SetBody(body)
		line, err := json.Marshal(record)
		g.Expect(err).NotTo(HaveOccurred())
		m, _, err := lines.NewReader(bytes.NewReader(line), lines.JSON, producer.Message{}, len(body)).Next()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(m.Body).To(Equal(body))
	})
}

// FuzzReader checks that any input ends, and gives only bodies within the limit.
func FuzzReader(f *testing.F) {
	f.Add([]byte("\ufeff{\"body\":\"a\"}\r\n\n{\"body_base64\":\"AP8=\",\"keys\":[1]}\n{\"body\":\"123456789\"}"))
	f.Add([]byte("1\n123456789\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, format := range []lines.Format{lines.Text, lines.JSON} {
			reader := lines.NewReader(bytes.NewReader(input), format, producer.Message{}, 8)
			for m, number, err := reader.Next(); err == nil; m, number, err = reader.Next() {
				if len(m.Body) > 8 || number > int64(len(input)) {
					t.Fatalf("line %d gave %q", number, m.Body)
				}
			}
		}
	})
}
