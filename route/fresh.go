package route

import "context"

// Lookup asks the nameservers for topic's route now. It neither reads nor changes
// the cache, and never gives the route of the brokers that would create the topic.
func (c *Cache) Lookup(ctx context.Context, topic string) (*Route, error) {
	return c.servers.find(ctx, topic, false)
}
