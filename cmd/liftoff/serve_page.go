package main

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/page"
	"github.com/liftoff/liftoff/embedded"
)

const (
	loopback        = "127.0.0.1"
	defaultPagePort = 8987
)

// pageAddress is written as HOST:PORT, as :PORT for every interface, or as PORT
// for loopback.
type pageAddress struct{ address }

func (a *pageAddress) UnmarshalText(text []byte) error {
	written := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(string(text)), "http://"), "/")
	if !strings.Contains(written, ":") {
		written = net.JoinHostPort(loopback, written)
	}
	var ok bool
	if a.address, ok = parseAddress(written); !ok {
		return fmt.Errorf("%q is not a port, or a host and a port, such as %s:%d", text, loopback, defaultPagePort)
	}
	return nil
}

// openPage serves the page until stop is called, and returns its URL.
func (c *serveCommand) openPage(cluster *embedded.Cluster, logs *serveLog) (url string, stop func(), _ error) {
	listener, err := c.listenForPage()
	if err != nil {
		return "", nil, advisedError{fmt.Errorf("the page: %w", err), "Choose another address with --page, or do without it with --no-page."}
	}
	bound := listener.Addr().(*net.TCPAddr)
	config := page.Config{
		Cluster:    cluster,
		Refusals:   &logs.refusals,
		Advertised: make(map[string]string),
		Log:        logs.logger,
	}
	for i, b := range cluster.Brokers() {
		config.Advertised[c.advertised(i, b)] = b.Addr()
	}
	if c.Page != nil {
		config.Hosts = []string{c.Page.host}
	}
	if !bound.IP.IsLoopback() {
		config.AnyIP, config.Hosts = true, append(config.Hosts, c.Advertise.host)
	}
	server := &http.Server{
		Handler:           page.New(config),
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	go func() { _ = server.Serve(listener) }() // it retries what passes, and ends with Close
	host := bound.IP.String()
	if bound.IP.IsUnspecified() {
		host = cmp.Or(c.Advertise.host, loopback)
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(bound.Port)), func() { _ = server.Close() }, nil
}

// listenForPage holds to an address that was asked for, since a script that calls
// it would otherwise change whichever cluster has it.
func (c *serveCommand) listenForPage() (net.Listener, error) {
	if c.Page != nil {
		return net.Listen("tcp", c.Page.nth(0))
	}
	if c.Listen.port != 0 {
		if listener, err := net.Listen("tcp", address{loopback, defaultPagePort}.nth(0)); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", address{host: loopback}.nth(0))
}

// isLocal reports whether only this machine can reach a.
func (a address) isLocal() bool {
	ip, _ := netip.ParseAddr(a.host) // a name gives the zero value
	return ip.IsLoopback() || a.host == "localhost"
}
