package simulation_test

import (
	"slices"
	"time"
)

// storm is the faults of a seed, once they have ended.
type storm []fault

// over returns when the fault excuses nothing any more.
func (f fault) over() time.Time { return f.to.Add(f.lingers + comeback) }

// settled returns when none of the faults excuses anything any more.
func (s storm) settled() (last time.Time) {
	for _, f := range s {
		if f.over().After(last) {
			last = f.over()
		}
	}
	return last
}

func (s storm) where(holds func(fault) bool) (chosen storm) {
	for _, f := range s {
		if holds(f) {
			chosen = append(chosen, f)
		}
	}
	return chosen
}

// during returns the faults that excuse some part of a span.
func (s storm) during(from time.Time, d time.Duration) storm {
	return s.where(func(f fault) bool { return !f.from.After(from.Add(d)) && f.over().After(from) })
}

// troubling returns the faults that can stand between a message and the brokers.
// A nameserver's can only once a route has changed, or as it comes back empty.
func (s storm) troubling(brokers ...string) storm {
	own := s.where(func(f fault) bool { return slices.Contains(brokers, f.broker) })
	for _, f := range s.where(func(f fault) bool { return f.broker == "" }) {
		switch {
		case slices.ContainsFunc(own, func(change fault) bool { return change.rerouted && change.from.Before(f.over()) }):
			own = append(own, f)
		case f.forgets:
			f.from = f.to
			own = append(own, f)
		}
	}
	return own
}

func (s storm) remapped() bool { return slices.ContainsFunc(s, func(f fault) bool { return f.remaps }) }

func (s storm) final() bool { return slices.ContainsFunc(s, func(f fault) bool { return f.final }) }

// cost returns how many of one message's retries the faults can take.
func (s storm) cost() (retries int) {
	for _, f := range s {
		retries += f.cost
	}
	return retries
}
