// Package inspect looks at a cluster and changes nothing in it: it reads routes,
// probes brokers and pulls messages. Its errors are those of package producer.
package inspect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/producer"
)

// Config says how to reach a cluster. NameServers and Timeout are required.
type Config struct {
	NameServers            []string
	Namespace, NamespaceV2 string
	Credentials            producer.Credentials
	TLS                    *tls.Config
	// Timeout bounds the wait for each answer.
	Timeout time.Duration
}

// Client is connections to a cluster. It is safe for concurrent use.
type Client struct {
	config Config
	conns  *remoting.Client
}

// NewClient returns a client that has no connection yet. It must be closed.
func NewClient(config Config) *Client {
	return &Client{config: config, conns: remoting.NewClient(remoting.ClientConfig{
		Config:      remoting.Config{Transport: remoting.Standard, Language: remoting.Go, Version: protocol.Version533},
		TLS:         config.TLS,
		DialTimeout: config.Timeout,
	})}
}

// Close drops every connection.
func (c *Client) Close() { c.conns.Close() }

func (c *Client) onWire(name string) string { return protocol.WithNamespace(c.config.Namespace, name) }

// call returns the answer to request, and an error too unless that is a success.
// The server may hold the request for hold, on top of the time-out.
func (c *Client) call(ctx context.Context, to remoting.Endpoint, request *remoting.Frame, hold time.Duration) (*remoting.Frame, error) {
	request.Encoding = remoting.Binary
	protocol.AddNamespace(request, c.config.NamespaceV2)
	if keys := c.config.Credentials; keys.AccessKey != "" {
		protocol.Sign(request, keys.AccessKey, keys.SecretKey, keys.Token)
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout+hold)
	defer cancel()
	conn, err := c.conns.Conn(ctx, to)
	if err != nil {
		return nil, err
	}
	response, err := conn.Call(ctx, request)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		conn.Retire() // its peer may be gone without a word
		return nil, fmt.Errorf("no answer within %v", c.config.Timeout+hold)
	case err != nil:
		return nil, err
	case response.Code == protocol.Success:
		return response, nil
	case response.Code == protocol.GoAway:
		conn.Retire()
	}
	return response, &producer.BrokerError{Code: response.Code, Remark: response.Remark}
}
