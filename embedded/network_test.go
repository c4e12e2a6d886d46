package embedded_test

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/embedded"
	"github.com/liftoff/liftoff/producer"
)

// wiring is one machine, one listener and the link between them, in a bubble.
type wiring struct {
	*WithT
	network  *embedded.Network
	machine  *embedded.Machine
	listener net.Listener
	link     *embedded.Link
}

func wired(t *testing.T, name string, test func(w wiring)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := wiring{WithT: NewWithT(t), network: embedded.NewNetwork()}
			w.machine, w.listener = w.network.NewMachine(), w.listen()
			w.link = w.machine.Link(w.listener.Addr().String())
			test(w)
		})
	})
}

func (w wiring) listen() net.Listener {
	listener, err := w.network.Listen(context.Background(), "tcp", "127.0.0.1:0")
	w.Expect(err).NotTo(HaveOccurred())
	return listener
}

func (w wiring) dial() (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return w.machine.Dial(ctx, "tcp", w.listener.Addr().String())
}

func (w wiring) connect() (client, server net.Conn) {
	client, err := w.dial()
	w.Expect(err).NotTo(HaveOccurred())
	server, err = w.listener.Accept()
	w.Expect(err).NotTo(HaveOccurred())
	return client, server
}

// sendAndClose writes text, and closes the connection behind it.
func (w wiring) sendAndClose(conn net.Conn, text string) {
	w.Expect(io.WriteString(conn, text)).To(Equal(len(text)))
	w.Expect(conn.Close()).To(Succeed())
}

// readAll reads for up to a minute.
func readAll(conn net.Conn) (string, error) {
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	text, err := io.ReadAll(conn)
	return string(text), err
}

func TestALinksSpeed(t *testing.T) {
	wired(t, "a dial takes a round trip and a byte half of one", func(w wiring) {
		w.link.SetLatency(time.Second)
		start := time.Now()
		client, server := w.connect()
		w.Expect(time.Since(start)).To(Equal(2 * time.Second))
		w.sendAndClose(server, "hello")
		w.Expect(readAll(client)).To(Equal("hello"))
		w.Expect(time.Since(start)).To(Equal(3 * time.Second))
	})
	wired(t, "jitter delays bytes and keeps their order", func(w wiring) {
		client, server := w.connect()
		w.link.SetJitter(time.Second)
		start := time.Now()
		for _, letter := range "abcdefgh" {
			w.Expect(io.WriteString(client, string(letter))).To(Equal(1))
		}
		w.sendAndClose(client, "!")
		w.Expect(readAll(server)).To(Equal("abcdefgh!"))
		w.Expect(time.Since(start)).To(And(BeNumerically(">", 0), BeNumerically("<", time.Second)))
	})
	wired(t, "connections share the bandwidth evenly", func(w wiring) {
		w.link.SetBandwidth(1 << 20)
		start := time.Now()
		var ends sync.WaitGroup
		var took [2]time.Duration
		for i, size := range []int{1 << 20, 4 << 20} {
			client, server := w.connect()
			ends.Go(func() { w.sendAndClose(client, string(make([]byte, size))) })
			ends.Go(func() {
				_, _ = readAll(server)
				took[i] = time.Since(start)
			})
		}
		ends.Wait()
		w.Expect(took[0]).To(BeNumerically("~", 2*time.Second, 50*time.Millisecond))
		w.Expect(took[1]).To(BeNumerically("~", 5*time.Second, 50*time.Millisecond))
	})
	wired(t, "a writer waits once the buffer is full, until its deadline", func(w wiring) {
		w.link.SetBuffer(4)
		client, _ := w.connect()
		w.Expect(client.SetDeadline(time.Now().Add(time.Second))).To(Succeed())
		n, err := io.WriteString(client, "too long")
		w.Expect(n).To(Equal(4))
		w.Expect(err).To(MatchError(os.ErrDeadlineExceeded))
	})
}

func TestALinksFaults(t *testing.T) {
	wired(t, "a partition holds dials and bytes until it heals", func(w wiring) {
		w.link.SetLatency(time.Second)
		client, server := w.connect()
		w.sendAndClose(client, "late")
		w.link.Partition()
		w.Expect(w.dial()).Error().To(MatchError(context.DeadlineExceeded))
		w.Expect(readAll(server)).Error().To(MatchError(os.ErrDeadlineExceeded))

		time.AfterFunc(time.Second, w.link.Heal)
		w.connect()
		w.Expect(readAll(server)).To(Equal("late"))
	})
	wired(t, "a partition spares other machines", func(w wiring) {
		w.link.Partition()
		w.machine = w.network.NewMachine()
		w.connect()
	})
	wired(t, "silence takes the open connections and spares new ones", func(w wiring) {
		client, server := w.connect()
		w.link.Silence()
		w.link.Heal()
		w.sendAndClose(client, "lost")
		w.Expect(readAll(server)).Error().To(MatchError(os.ErrDeadlineExceeded))

		client, server = w.connect()
		w.sendAndClose(client, "heard")
		w.Expect(readAll(server)).To(Equal("heard"))
	})
	wired(t, "a disconnection resets both ends", func(w wiring) {
		client, server := w.connect()
		time.AfterFunc(time.Second, w.link.Disconnect)
		w.Expect(readAll(client)).Error().To(MatchError(syscall.ECONNRESET))
		w.Expect(io.WriteString(server, "x")).Error().To(MatchError(syscall.ECONNRESET))
	})
	wired(t, "a port that hangs up takes a first request, with no server behind it", func(w wiring) {
		w.Expect(w.listener.Close()).To(Succeed())
		w.link.HangUp()
		client, err := w.dial()
		w.Expect(err).NotTo(HaveOccurred())
		w.Expect(io.WriteString(client, "x")).To(Equal(1))
		w.Expect(readAll(client)).To(BeEmpty())
		w.Expect(io.WriteString(client, "x")).Error().To(MatchError(syscall.EPIPE))

		w.link.Heal()
		w.Expect(w.dial()).Error().To(MatchError(syscall.ECONNREFUSED))
	})
	wired(t, "a name leads nowhere until it is redirected", func(w wiring) {
		w.Expect(w.machine.Dial(context.Background(), "tcp", "namesrv:9876")).Error().To(MatchError(ContainSubstring("no such host")))
		w.machine.Link("namesrv:9876").Redirect(w.listener.Addr().String())
		client, err := w.machine.Dial(context.Background(), "tcp", "namesrv:9876")
		w.Expect(err).NotTo(HaveOccurred())
		w.Expect(client.RemoteAddr()).To(Equal(w.listener.Addr()))
	})
}

func TestAClusterOnANetwork(t *testing.T) {
	wired(t, "refuses an address that is taken", func(w wiring) {
		w.Expect(w.network.Listen(context.Background(), "tcp", w.listener.Addr().String())).Error().To(MatchError(syscall.EADDRINUSE))
	})
	wired(t, "serves TLS, and restarts from two goroutines while its nameserver is frozen", func(w wiring) {
		cluster, err := embedded.Start(embedded.WithNetwork(w.network), embedded.WithMutualTLS(), embedded.WithTopic("orders", 1))
		w.Expect(err).NotTo(HaveOccurred())
		defer cluster.Close()
		cluster.NameServer(0).Freeze()
		var restarts sync.WaitGroup
		for range 2 {
			restarts.Go(func() { _ = cluster.Broker("broker-a").Restart() })
		}
		restarts.Wait()
		cluster.NameServer(0).Thaw()

		p, err := producer.New(producer.WithNameServers(cluster.NameServers()...),
			producer.WithDialer(w.machine.Dial), producer.WithTLS(cluster.TLSConfig()))
		w.Expect(err).NotTo(HaveOccurred())
		defer p.Close(context.Background())
		w.Expect(p.Send(context.Background(), &producer.Message{Topic: "orders", Body: []byte("A-17")})).Error().NotTo(HaveOccurred())
		w.Expect(cluster.MessageCount("orders")).To(Equal(1))
	})
}
