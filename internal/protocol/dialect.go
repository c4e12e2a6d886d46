package protocol

import "bytes"

// Dialect is a form of JSON that nameservers write.
type Dialect int

// The dialects differ only in how they write the integer keys of a map.
const (
	StandardJSON Dialect = iota // {"0":"host:10911"}
	BareKeys                    // {0:"host:10911"}
)

// FromStandard rewrites compact standard JSON in the dialect. It takes every
// key that looks like an integer for one.
func (d Dialect) FromStandard(data []byte) []byte {
	if d == StandardJSON {
		return data
	}
	return rewriteKeys(data, func(dst, key []byte) []byte {
		if bare := bytes.Trim(key, `"`); isInteger(bare) {
			return append(dst, bare...)
		}
		return append(dst, key...)
	})
}

// QuoteKeys rewrites JSON of either [Dialect] as standard JSON.
func QuoteKeys(data []byte) []byte {
	return rewriteKeys(data, func(dst, key []byte) []byte {
		if isInteger(key) {
			return append(append(append(dst, '"'), key...), '"')
		}
		return append(dst, key...)
	})
}

// rewriteKeys copies data, and leaves each token before a colon to appendKey.
func rewriteKeys(data []byte, appendKey func(dst, key []byte) []byte) []byte {
	out := make([]byte, 0, len(data))
	for len(data) > 0 {
		size := tokenSize(data)
		token, rest := data[:size], data[size:]
		if !isSpace(token[0]) && startsWithColon(rest) {
			out = appendKey(out, token)
		} else {
			out = append(out, token...)
		}
		data = rest
	}
	return out
}

// tokenSize measures the string, the integer or else the byte that starts data.
func tokenSize(data []byte) int {
	size := 1
	switch {
	case data[0] == '"':
		for ; size < len(data) && data[size] != '"'; size++ {
			if data[size] == '\\' {
				size++
			}
		}
		return min(size+1, len(data))
	case data[0] == '-' || isDigit(data[0]):
		for size < len(data) && isDigit(data[size]) {
			size++
		}
	}
	return size
}

func startsWithColon(data []byte) bool {
	for _, b := range data {
		if !isSpace(b) {
			return b == ':'
		}
	}
	return false
}

func isInteger(token []byte) bool {
	digits := bytes.TrimPrefix(token, []byte("-"))
	return len(digits) > 0 && len(bytes.TrimLeft(digits, "0123456789")) == 0
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\n' }
