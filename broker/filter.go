package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/liftoff/liftoff/internal/host"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/store"
)

// filter is the tags that a consumer wants. Nil wants every message.
type filter []string

func newFilter(subscription protocol.Subscription) (filter, error) {
	if kind := subscription.ExpressionType; kind != "" && kind != "TAG" {
		return nil, fmt.Errorf("the bundled broker does not support filters of type %.40q, only TAG", kind)
	}
	if subscription.Expression == "" || subscription.Expression == "*" {
		return nil, nil
	}
	if strings.ReplaceAll(subscription.Expression, "||", "") == "" {
		return nil, host.Refuse(protocol.SubscriptionParseFailed, "the filter names no tag")
	}
	tags := filter{}
	for tag := range strings.SplitSeq(subscription.Expression, "||") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

func (f filter) matches(m store.Message) bool {
	return f == nil || slices.Contains(f, propertiesOf(m)[protocol.PropTags])
}
