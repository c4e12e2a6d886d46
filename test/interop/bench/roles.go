package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/test/interop/internal/contender"
	"github.com/liftoff/liftoff/test/interop/internal/sink"
)

// roleVariable makes this program one of the benchmark's child processes.
const roleVariable = "LIFTOFF_BENCH_ROLE"

const (
	contenderRole = "contender"
	sinkRole      = "sink"
	bundledRole   = "bundled"
)

// inRole returns the command that runs this program in a role.
func inRole(role string) (*exec.Cmd, error) {
	self, err := os.Executable()
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	return cmd, err
}

// play answers the parent until it hangs up. A server is asked once, and answers with its address.
func play(role string) error {
	switch role {
	case contenderRole:
		var session contender.Session
		return answer(func(o contender.Order) (contender.Reply, error) { return session.Obey(context.Background(), o), nil })
	case sinkRole:
		return answer(startSink)
	case bundledRole:
		return answer(startBundled)
	default:
		return fmt.Errorf("%s: unknown role %q", roleVariable, role)
	}
}

func answer[In, Out any](handle func(In) (Out, error)) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var question In
		if err := in.Decode(&question); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply, err := handle(question)
		if err != nil {
			return err
		}
		if err := out.Encode(reply); err != nil {
			return err
		}
	}
}

func startSink(config sink.Config) (addr string, err error) {
	s, err := sink.Start(config)
	if err != nil {
		return "", err
	}
	return s.Addr(), nil
}

func startBundled(topic string) (nameServer string, err error) {
	cluster, err := embedded.Start(embedded.WithTopic(topic, sink.Queues), embedded.WithBrokerOptions(broker.WithDropOldest()))
	if err != nil {
		return "", err
	}
	return cluster.NameServers()[0], nil
}
