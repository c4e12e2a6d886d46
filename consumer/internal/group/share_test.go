package group

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/route"
)

func TestQueuesAreSharedAsOfficialClientsDo(t *testing.T) {
	for _, c := range []struct {
		members []string
		queues  int
		want    []int
	}{
		{[]string{"c", "me", "z"}, 8, []int{3, 4, 5}},
		{[]string{"me", "b", "a"}, 8, []int{6, 7}},
		{[]string{"me", "b", "a"}, 2, nil},
		{[]string{"z", "y", "me"}, 2, []int{0}},
		{[]string{"me", "a", "me", "z"}, 8, []int{2, 3, 4, 5}},
	} {
		queues := make([]route.Queue, c.queues)
		for id := range queues {
			queues[id].ID = id
		}
		var got []int
		for _, q := range shareOf("me", c.members, queues) {
			got = append(got, q.ID)
		}
		NewWithT(t).Expect(got).To(Equal(c.want), "%d queues among %q", c.queues, c.members)
	}
}
