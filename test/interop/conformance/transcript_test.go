package conformance_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

// This file turns frames into lines of a transcript. It masks ids, times and addresses, but keeps
// the fact that they are there. A remark is free text, and counts only where clients read it.

var (
	// An offset id has 32 digits. The ids that brokers invent have 32 or, with IPv6, 56.
	hexID   = regexp.MustCompile(`\b[0-9A-F]{32}([0-9A-F]{24})?\b`)
	millis  = regexp.MustCompile(`\b1\d{12}\b`)
	address = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

func mask(text string) string {
	text = hexID.ReplaceAllString(text, "<id>")
	text = millis.ReplaceAllString(text, "<time>")
	return address.ReplaceAllString(text, "<address>")
}

// hide masks the values of some names, where they are present.
func hide(values fields, names ...string) fields {
	for _, name := range names {
		if _, ok := values[name]; ok {
			values[name] = "<" + name + ">"
		}
	}
	return values
}

func (s *session) noteAnswer(r request, response *remoting.Frame) {
	GinkgoWriter.Printf("(remark: %.300s)\n", response.Remark)
	header := hide(response.Fields.Map(), "recallHandle")
	maps.DeleteFunc(header, func(name, _ string) bool { return slices.Contains(unsupportedFields, name) })
	if mayWait(r) { // in a queue of the broker's own, which other scripts have used
		hide(header, "queueOffset")
	}
	heading := fmt.Sprintf("%d: %s %s", r.code, protocol.ResultName(response.Code), mask(fmt.Sprint(header)))

	switch {
	case r.code != protocol.PullMessage && r.code != protocol.LitePullMessage:
		s.note("%s %s", heading, describeJSON(response.Body))
	case header["nextBeginOffset"] == "":
		s.note("%s", heading)
	default:
		s.note("%s %s", heading, response.Remark)
		for _, record := range recordsOf(response.Body) {
			s.note("  %s", describeRecord(record))
		}
	}
}

func mayWait(r request) bool {
	return strings.Contains(r.fields["i"], "DELAY") || strings.Contains(r.fields["i"], "TIMER_") ||
		strings.Contains(r.fields["i"], protocol.PropTransaction)
}

func (s *session) notePush(f *remoting.Frame) {
	header := hide(f.Fields.Map(), "commitLogOffset", "tranStateTableOffset")
	if properties, ok := header["properties"]; ok {
		header["properties"] = fmt.Sprint(protocol.ParseProperties(properties))
	}
	body := describeBody(f.Body)
	if f.Code == protocol.CheckTransactionState {
		record := recordsOf(f.Body)[0]
		record.QueueOffset = 0 // in the queue of half messages
		body = describeRecord(record)
	}
	s.note("server asks %d, oneway %t: %s %s", f.Code, f.IsOneway(), mask(fmt.Sprint(header)), body)
}

func recordsOf(body []byte) (records []protocol.Record) {
	for len(body) > 0 {
		record, rest, err := protocol.NextRecord(body)
		Expect(err).NotTo(HaveOccurred())
		records, body = append(records, record), rest
	}
	return records
}

func describeRecord(r protocol.Record) string {
	properties := hide(protocol.ParseProperties(r.Properties), protocol.PropCheckTimes, "TRAN_PREPARED_QUEUE_OFFSET")
	for name, value := range properties {
		if len(value) > 100 {
			properties[name] = describeBody([]byte(value))
		}
	}
	return fmt.Sprintf("%s/%d@%d flag=%d sysFlag=%#x born=%s reconsumed=%d %s %s", r.Topic, r.QueueID, r.QueueOffset,
		r.Flag, r.SysFlag, mask(fmt.Sprint(r.BornAt)), r.ReconsumeTimes, describeBody(r.Body), mask(fmt.Sprint(properties)))
}

func describeBody(body []byte) string {
	if len(body) > 40 {
		return fmt.Sprintf("(%d bytes, CRC %x)", len(body), crc32.ChecksumIEEE(body))
	}
	return fmt.Sprintf("%q", body)
}

// describeJSON sorts the keys of a body, and says whether it is in the dialect with bare ones.
func describeJSON(body []byte) string {
	if len(body) == 0 {
		return ""
	}
	return fmt.Sprintf("standard=%t %s", json.Valid(body), mask(fmt.Sprint(dig(body))))
}

// prune removes the unsupported fields from a JSON value, at any depth.
func prune(value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			prune(element)
		}
	case map[string]any:
		for name, member := range value {
			prune(member)
			if slices.Contains(unsupportedFields, name) {
				delete(value, name)
			}
		}
	}
}

// dig returns what is at a path of keys in a JSON body, or nil.
func dig(body []byte, path ...string) any {
	var value any
	Expect(json.Unmarshal(protocol.QuoteKeys(body), &value)).To(Succeed())
	prune(value)
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}
