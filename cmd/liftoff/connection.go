package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/liftoff/liftoff/cmd/liftoff/internal/inspect"
	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/producer"
	"github.com/liftoff/liftoff/route"
)

// defaultAddress is where serve listens, and so where the other commands look.
const defaultAddress = "127.0.0.1:9876"

// Credentials have no flags, since other users of a machine can read those.
const (
	accessKeyVar = "ROCKETMQ_ACCESS_KEY"
	secretKeyVar = "ROCKETMQ_SECRET_KEY"
	tokenVar     = "ROCKETMQ_SECURITY_TOKEN"
)

var connectionGroup = kong.Group{
	Key:         "connection",
	Title:       "Connection flags:",
	Description: "Credentials come from " + accessKeyVar + ", " + secretKeyVar + " and, if temporary, " + tokenVar + ".",
}

// connection is the flags of every command that is a client.
type connection struct {
	NameServers []string      `name:"nameserver" short:"s" sep:"none" placeholder:"HOST:PORT" help:"Nameservers, separated by ';' or ','. The default is NAMESRV_ADDR, or else ${address}."`
	Namespace   string        `placeholder:"NAME" help:"Prefix the topic with NAME%, as the Java client's setNamespace does."`
	NamespaceV2 string        `name:"namespace-v2" placeholder:"NAME" help:"Name a cloud service's instance in every request, as setNamespaceV2 does."`
	Timeout     time.Duration `default:"10s" help:"How long to wait for a server."`

	TLS           bool   `name:"tls" help:"Use TLS. Each of the flags below implies it."`
	TLSCA         string `name:"tls-ca" placeholder:"FILE" help:"Trust the authorities in this PEM file, in place of the system's."`
	TLSCert       string `name:"tls-cert" and:"identity" placeholder:"FILE" help:"Present the client certificate in this PEM file."`
	TLSKey        string `name:"tls-key" and:"identity" placeholder:"FILE" help:"The key of --tls-cert."`
	TLSServerName string `name:"tls-server-name" placeholder:"NAME" help:"Expect this name in certificates, in place of the host dialled."`
	TLSInsecure   bool   `name:"tls-insecure" help:"Do not verify servers, as for RocketMQ's own test certificate."`
}

// resolve checks the flags and the environment, and reads the files they name.
func (c *connection) resolve() (config inspect.Config, err error) {
	config = inspect.Config{Namespace: c.Namespace, NamespaceV2: c.NamespaceV2, Timeout: c.Timeout}
	if c.Timeout < time.Millisecond || c.Timeout > time.Hour {
		return config, usagef("--timeout is %v, and must be from 1ms to 1h", c.Timeout)
	}
	if err := protocol.CheckNamespace(c.Namespace); err != nil {
		return config, usagef("--namespace: %w", err)
	}
	if err := protocol.CheckNamespace(c.NamespaceV2); err != nil {
		return config, usagef("--namespace-v2: %w", err)
	}
	if config.NameServers, err = c.nameServers(); err != nil {
		return config, err
	}
	if config.Credentials, err = credentials(); err != nil {
		return config, err
	}
	config.TLS, err = c.tlsConfig()
	return config, err
}

func (c *connection) nameServers() ([]string, error) {
	source, lists := "--nameserver", c.NameServers
	if lists == nil {
		source, lists = "NAMESRV_ADDR", []string{cmp.Or(getenv("NAMESRV_ADDR"), defaultAddress)}
	}
	addrs, err := route.ParseNameServers(lists...)
	if err != nil {
		return nil, usagef("%s: %w", source, err)
	}
	return addrs, nil
}

func credentials() (producer.Credentials, error) {
	c := producer.Credentials{AccessKey: getenv(accessKeyVar), SecretKey: getenv(secretKeyVar), Token: getenv(tokenVar)}
	if c.AccessKey+c.SecretKey+c.Token != "" && (c.AccessKey == "" || c.SecretKey == "") {
		return c, usagef("credentials need both %s and %s", accessKeyVar, secretKeyVar)
	}
	return c, nil
}

// getenv drops the byte order mark, spaces and line end that a file may leave
// around a value.
func getenv(name string) string {
	return strings.TrimSpace(strings.TrimPrefix(os.Getenv(name), "\ufeff"))
}

func (c *connection) tlsConfig() (*tls.Config, error) {
	if !c.TLS && !c.TLSInsecure && c.TLSCA+c.TLSCert+c.TLSServerName == "" {
		return nil, nil
	}
	config := &tls.Config{ServerName: c.TLSServerName, InsecureSkipVerify: c.TLSInsecure}
	if c.TLSCA != "" {
		authorities, err := os.ReadFile(c.TLSCA)
		if err != nil {
			return nil, usagef("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, usagef("--tls-ca: %s holds no certificate in PEM", c.TLSCA)
		}
	}
	if c.TLSCert != "" {
		identity, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, usagef("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{identity}
	}
	return config, nil
}

func (c *connection) newInspector() (*inspect.Client, error) {
	config, err := c.resolve()
	if err != nil {
		return nil, err
	}
	return inspect.NewClient(config), nil
}

func (c *connection) newProducer(options ...producer.Option) (*producer.Producer, error) {
	config, err := c.resolve()
	if err != nil {
		return nil, err
	}
	options = append(options, producer.WithNameServers(config.NameServers...),
		producer.WithNamespace(config.Namespace), producer.WithNamespaceV2(config.NamespaceV2),
		producer.WithTimeout(config.Timeout), producer.WithDialTimeout(config.Timeout))
	if config.Credentials.AccessKey != "" {
		options = append(options, producer.WithCredentials(config.Credentials))
	}
	if config.TLS != nil {
		options = append(options, producer.WithTLS(config.TLS))
	}
	client, err := producer.New(options...)
	if err != nil {
		return nil, usageError{err}
	}
	return client, nil
}

// prepare fails at once if m is invalid or no broker of its topic answers, where a
// send would wait for the cluster to come up.
func prepare(ctx context.Context, client *producer.Producer, m *producer.Message) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	var refusal *producer.SendError
	if _, err := client.Send(ended, m); errors.Is(err, producer.ErrInvalidMessage) && errors.As(err, &refusal) { // checks m, and sends nothing
		return usageError{refusal.Err}
	}
	if err := client.Ping(ctx, m.Topic); err != nil {
		return advisedError{err, brokerAdvice}
	}
	return nil
}
