package protocol

import (
	"iter"
	"strings"
)

// MaxPlainBody bounds what a client lets a compressed body grow to.
const MaxPlainBody = 64 << 20

// Labels are what an application gave a message beside its body.
type Labels struct {
	// ID is empty if the producer gave none. Clients then show [Record.OffsetID].
	ID   string
	Tag  string
	Keys []string
	// Properties leaves out the reserved ones, and is nil if there is no other.
	Properties map[string]string
}

// ParseLabels decodes the properties of a message that a broker has handed over.
func ParseLabels(encoded string) Labels {
	var l Labels
	for name, value := range eachProperty(encoded) {
		switch {
		case name == PropID:
			l.ID = value
		case name == PropTags:
			l.Tag = value
		case name == PropKeys:
			l.Keys = SplitKeys(value)
		case name == PropTransactionID, IsReservedProperty(name): // The former is 5.x's copy of the id.
		case l.Properties == nil:
			l.Properties = map[string]string{name: value}
		default:
			l.Properties[name] = value
		}
	}
	return l
}

// FindProperty returns the value that [ParseProperties] gives name, without
// making a map.
func FindProperty(encoded, name string) (found string) {
	for candidate, value := range eachProperty(encoded) {
		if candidate == name {
			found = value
		}
	}
	return found
}

// eachProperty skips a pair without a name or a value, as Java does.
func eachProperty(encoded string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for pair := range strings.SplitSeq(encoded, string(PropertySeparator)) {
			if name, value, _ := strings.Cut(pair, string(NameSeparator)); name != "" && value != "" && !yield(name, value) {
				return
			}
		}
	}
}

// OffsetID returns the id that the broker gave the record.
func (r *Record) OffsetID() string {
	return string(AppendOffsetID(nil, r.StoreHost, r.CommitLogOffset))
}

// PlainBody returns the body as its producer wrote it, within [MaxPlainBody].
func (r *Record) PlainBody() ([]byte, error) { return Decompress(r.SysFlag, r.Body, MaxPlainBody) }

// SteersBroker reports whether a property that a user may set would make a broker
// treat a copy of the message specially.
func SteersBroker(name string) bool {
	switch name {
	case PropCheckImmunity, PropCheckTimes, PropMultiDispatch, PropTransactionID, "INNER_NUM", "INNER_BASE":
		return true
	default:
		return false
	}
}
