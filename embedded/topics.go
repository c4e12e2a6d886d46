package embedded

import "slices"

// CreateTopic creates a topic with a number of queues on each broker, those
// added later included, or changes that number. For a topic on only some
// brokers, use [broker.Server.CreateTopic].
func (c *Cluster) CreateTopic(name string, queues int) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	for _, b := range c.Brokers() {
		if err := b.CreateTopic(name, queues); err != nil {
			return err
		}
	}
	c.topics[name] = queues
	return nil
}

// DeleteTopic removes a topic from every broker, with its messages.
func (c *Cluster) DeleteTopic(name string) {
	c.changing.Lock()
	defer c.changing.Unlock()
	delete(c.topics, name)
	for _, b := range c.Brokers() {
		b.DeleteTopic(name)
	}
}

// Topics returns the sorted names of the topics that any broker has, without
// RocketMQ's own.
func (c *Cluster) Topics() []string {
	var names []string
	for _, b := range c.Brokers() {
		names = append(names, b.Topics()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
