package protocol

import (
	"encoding/json"
	"strings"
	"unicode/utf16"
)

// The types of a [Subscription]'s expression.
const (
	TagExpression = "TAG"
	SQLExpression = "SQL92"
)

// AllTags is the tag expression that matches every message.
const AllTags = "*"

// TagSeparator joins the tags of a tag expression.
const TagSeparator = "||"

// Tags returns the tags that s names. It has none if it takes all, or is SQL.
func (s Subscription) Tags() []string {
	if s.ExpressionType == SQLExpression || s.Expression == AllTags {
		return nil
	}
	var tags []string
	for tag := range strings.SplitSeq(s.Expression, TagSeparator) {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// MarshalJSON adds the sets of tags and their hashes. A broker filters the pulls of
// a group's official members by the hashes in the newest heartbeat, whoever sent
// it, so without them those members would skip every message.
func (s Subscription) MarshalJSON() ([]byte, error) {
	type plain Subscription
	tags, hashes := orEmpty(s.Tags()), []int32{}
	for _, tag := range tags {
		hashes = append(hashes, JavaHash(tag))
	}
	return json.Marshal(struct {
		plain
		Tags   []string `json:"tagsSet"`
		Hashes []int32  `json:"codeSet"`
	}{plain(s), tags, hashes})
}

// JavaHash returns what Java's String.hashCode does.
func JavaHash(s string) int32 {
	var hash int32
	for _, r := range s {
		if utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			hash = 31*hash + high
		}
		hash = 31*hash + r
	}
	return hash
}

// ClientConfig is the body of [CheckClientConfig].
type ClientConfig struct {
	ClientID     string       `json:"clientId"`
	Group        string       `json:"group"`
	Subscription Subscription `json:"subscriptionData"`
}

// Encode returns c as JSON.
func (c ClientConfig) Encode() []byte { return encodeJSON(c) }
