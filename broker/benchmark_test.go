package broker_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/broker"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

const (
	idleConnections = 10_000
	// idleAddrVariable turns the test binary into the clients of a broker, so that
	// their memory and descriptors are not the measured process's.
	idleAddrVariable = "LIFTOFF_IDLE_CLIENTS_OF"
)

func TestMain(m *testing.M) {
	addr := os.Getenv(idleAddrVariable)
	if addr == "" {
		os.Exit(m.Run())
	}
	if err := idle(addr); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// idle makes one request on each connection, says so, and holds them all until
// its input ends.
func idle(addr string) error {
	request, err := probe().Append(nil)
	if err != nil {
		return err
	}
	for range idleConnections {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err := conn.Write(request); err != nil {
			return err
		}
		if _, err := conn.Read(make([]byte, 1024)); err != nil {
			return err
		}
	}
	fmt.Println("idle")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// BenchmarkIdleConnections reports the heap and stacks that a connection keeps
// after it has been served. The kernel's socket buffers come on top.
func BenchmarkIdleConnections(b *testing.B) {
	inUse := func() float64 {
		liveHeap()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse + stats.StackInuse)
	}
	measure := func(transport broker.Option) func(*testing.B) {
		return func(b *testing.B) {
			g := NewWithT(b)
			server, err := broker.Start(transport)
			g.Expect(err).NotTo(HaveOccurred())
			defer server.Close()
			before := inUse()

			clients := exec.CommandContext(b.Context(), os.Args[0])
			clients.Env, clients.Stderr = append(os.Environ(), idleAddrVariable+"="+server.Addr()), os.Stderr
			input, err := clients.StdinPipe()
			g.Expect(err).NotTo(HaveOccurred())
			output, err := clients.StdoutPipe()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(clients.Start()).To(Succeed())
			g.Expect(bufio.NewReader(output).ReadString('\n')).To(Equal("idle\n"))

			g.Expect(server.OpenConnections()).To(Equal(idleConnections))
			b.ReportMetric((inUse()-before)/idleConnections/1024, "KiB/conn")
			b.ReportMetric(0, "ns/op")
			g.Expect(input.Close()).To(Succeed())
			g.Expect(clients.Wait()).To(Succeed())
		}
	}
	b.Run("netpoll", measure(broker.Option{}))
	b.Run("net", measure(broker.WithoutNetpoll()))
}

// BenchmarkSendBesideHeldPulls reports how much longer the median send takes on
// a connection that holds 1,000 pulls of another topic. It sends in turn to a
// broker with them and to one without, so that noise meets both alike.
func BenchmarkSendBesideHeldPulls(b *testing.B) {
	g := NewWithT(b)
	pool := remoting.NewClient(remoting.ClientConfig{})
	defer pool.Close()
	connect := func(pulls int) *remoting.Conn {
		server, err := broker.Start(broker.WithTopic(topic, 1), broker.WithTopic("quiet", 1))
		g.Expect(err).NotTo(HaveOccurred())
		b.Cleanup(func() { server.Close() })
		conn, err := pool.Conn(b.Context(), remoting.Endpoint{Addr: server.Addr()})
		g.Expect(err).NotTo(HaveOccurred())
		for range pulls {
			g.Expect(conn.CallAsync(b.Context(), with(pull(0), "topic", "quiet"), 0, func(answer *remoting.Frame, err error) {
				if err == nil {
					b.Errorf("a pull was not held: %s", answer.Remark)
				}
			})).To(Succeed())
		}
		return conn
	}

	conns, message := [2]*remoting.Conn{connect(0), connect(1000)}, send("order")
	var took [2][]time.Duration
	for b.Loop() {
		for i, conn := range conns {
			began := time.Now()
			response, err := conn.Call(b.Context(), message)
			took[i] = append(took[i], time.Since(began))
			if err != nil || response.Code != protocol.Success {
				b.Fatal(response, err)
			}
		}
	}
	median := func(all []time.Duration) float64 {
		slices.Sort(all)
		return float64(all[len(all)/2])
	}
	b.ReportMetric(median(took[1])/median(took[0]), "held/none")
}
