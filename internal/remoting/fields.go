package remoting

import (
	"fmt"
	"slices"
)

// maxFields bounds the fields of a header that is decoded, since each takes
// several times the memory that it took on the wire. Real ones have under 30.
const maxFields = 1024

var errTooManyFields = fmt.Errorf("the header has more than %d fields", maxFields)

// Field is one entry of a header's extFields.
type Field struct {
	Key, Value string
}

// Fields holds a header's extFields. Java can send a key twice, and the last
// one counts. It is a slice because headers are short and read once.
type Fields []Field

// Get returns the value of key, or "" if there is none.
func (fs Fields) Get(key string) string {
	for _, f := range slices.Backward(fs) {
		if f.Key == key {
			return f.Value
		}
	}
	return ""
}

// Add appends a field unless its value is empty: Java reads an empty binary
// value as null, which breaks signatures.
func (fs *Fields) Add(key, value string) {
	if value != "" {
		*fs = append(*fs, Field{key, value})
	}
}

// Map returns the fields by key.
func (fs Fields) Map() map[string]string {
	m := make(map[string]string, len(fs))
	for _, f := range fs {
		m[f.Key] = f.Value
	}
	return m
}
