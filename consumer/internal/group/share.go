package group

import (
	"slices"

	"github.com/liftoff/liftoff/route"
)

// shareOf returns the queues that fall to self by the default rule of the official
// clients: the members, sorted, take runs of the sorted queues in turn, and the
// first of them one more where those do not divide evenly.
//
// A broker lists a member once for each of its connections, dead ones included.
// Official clients count every entry, so self takes the run of each of its own.
func shareOf(self string, members []string, queues []route.Queue) []route.Queue {
	var share []route.Queue
	for i, member := range slices.Sorted(slices.Values(members)) {
		length := len(queues) / len(members)
		spare := len(queues) % len(members)
		if member == self {
			share = append(share, queues[i*length+min(i, spare):(i+1)*length+min(i+1, spare)]...)
		}
	}
	return share
}
