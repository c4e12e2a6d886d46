package producer

import (
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/liftoff/liftoff/route"
)

const (
	hookBacklog = 1 << 16
	logBacklog  = 1 << 10
)

// observer runs the user's hooks and logger on a goroutine of its own, so that
// they cannot hold up the engine. None of its methods blocks.
type observer struct {
	hooks           []Hooks
	logger          logrus.FieldLogger // nil for silence
	watchesSends    bool
	watchesAttempts bool
	queue           chan func() // nil when nobody listens
}

func newObserver(c *config) *observer {
	o := &observer{
		hooks:           c.hooks,
		logger:          c.logger,
		watchesSends:    slices.ContainsFunc(c.hooks, func(h Hooks) bool { return h.BeforeSend != nil || h.AfterSend != nil }),
		watchesAttempts: slices.ContainsFunc(c.hooks, func(h Hooks) bool { return h.AfterAttempt != nil }),
	}
	switch {
	case len(o.hooks) > 0:
		o.queue = make(chan func(), hookBacklog)
	case o.logger != nil:
		o.queue = make(chan func(), logBacklog)
	}
	return o
}

// run delivers events until stop is closed and none is left.
func (o *observer) run(stop <-chan struct{}) {
	for {
		select {
		case deliver := <-o.queue:
			deliver()
		case <-stop:
			for len(o.queue) > 0 {
				(<-o.queue)()
			}
			return
		}
	}
}

func (o *observer) post(deliver func()) {
	select {
	case o.queue <- deliver:
	default:
	}
}

func (o *observer) log(level logrus.Level, text string, fields logrus.Fields, err error) {
	if o.logger == nil {
		return
	}
	if err != nil {
		fields[logrus.ErrorKey] = err
	}
	o.post(func() { o.logger.WithFields(fields).Log(level, text) })
}

// notify gives event to the hook that each Hooks has for it.
func notify[E AttemptEvent | HealthEvent | RouteEvent](o *observer, event E, hookOf func(Hooks) func(E)) {
	for _, h := range o.hooks {
		if hook := hookOf(h); hook != nil {
			o.post(func() { hook(event) })
		}
	}
}

func (o *observer) attemptEnded(event AttemptEvent) {
	notify(o, event, func(h Hooks) func(AttemptEvent) { return h.AfterAttempt })
}

func (o *observer) healthChanged(event HealthEvent) {
	notify(o, event, func(h Hooks) func(HealthEvent) { return h.OnHealth })
	level := logrus.WarnLevel
	if event.To == route.Healthy {
		level = logrus.InfoLevel
	}
	o.log(level, "broker is "+event.To.String(), logrus.Fields{"broker": event.Broker, "addr": event.Addr}, event.Err)
}

func (o *observer) routeChanged(topic string, r *route.Route) {
	notify(o, RouteEvent{Topic: topic, Queues: r.Queues}, func(h Hooks) func(RouteEvent) { return h.OnRoute })
	o.log(logrus.InfoLevel, "route changed", logrus.Fields{"topic": topic, "brokers": len(r.Masters), "queues": len(r.Queues)}, nil)
}
