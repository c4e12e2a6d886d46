package connect_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/connect"
)

type env map[string]string

// fromEnv reads an environment that has no other variable of ours.
func fromEnv(e env) (connect.Config, error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name == "NAMESRV_ADDR" || strings.HasPrefix(name, "LIFTOFF_") || strings.HasPrefix(name, "ROCKETMQ_") {
			GinkgoT().Setenv(name, "")
		}
	}
	for name, value := range e {
		GinkgoT().Setenv(name, value)
	}
	return connect.FromEnv()
}

var _ = Describe("A config from the environment", func() {
	It("has no default address, and is refused until it gets one", func() {
		config, err := fromEnv(env{"NAMESRV_ADDR": " \r\n"})
		Expect(config, err).To(BeZero())
		Expect(config.Validate()).To(MatchError(ContainSubstring("NAMESRV_ADDR")))
	})

	DescribeTable("is the same",
		func(before, after, separator string) {
			e := env{
				"NAMESRV_ADDR":        "127.0.0.1" + separator + "127.0.0.2:9877",
				"ROCKETMQ_ACCESS_KEY": "access", "ROCKETMQ_SECRET_KEY": "a secret", "ROCKETMQ_SECURITY_TOKEN": "token",
				"LIFTOFF_ZONE": "east", "LIFTOFF_NAMESPACE": "one", "LIFTOFF_NAMESPACE_V2": "two",
				"LIFTOFF_TLS": "On", "LIFTOFF_TLS_SERVER_NAME": "mq", "LIFTOFF_TLS_CA": "",
			}
			for name, value := range e {
				e[name] = before + value + after
			}
			config, err := fromEnv(e)
			Expect(config.TLS, err).To(HaveField("ServerName", "mq"))
			Expect(config).To(Equal(connect.Config{
				NameServers: []string{"127.0.0.1:9876", "127.0.0.2:9877"},
				Credentials: connect.Credentials{AccessKey: "access", SecretKey: "a secret", Token: "token"},
				Zone:        "east", Namespace: "one", NamespaceV2: "two", TLS: config.TLS,
			}))
			Expect(config.Validate()).To(Succeed())
		},
		Entry("typed cleanly", "", "", ";"),
		Entry("with spaces and commas", " ", "\t", " , "),
		Entry("read from files saved on Windows", "\ufeff", "\r\n", "\r\n"),
	)

	DescribeTable("is refused with the name of the variable at fault, and no secret",
		func(name, value string) {
			Expect(fromEnv(env{name: value})).Error().To(MatchError(And(ContainSubstring(name), Not(ContainSubstring("hunter2")))))
		},
		Entry(nil, "NAMESRV_ADDR", "127.0.0.1:port"),
		Entry(nil, "ROCKETMQ_ACCESS_KEY", "access"),
		Entry(nil, "ROCKETMQ_SECRET_KEY", "hunter2"),
		Entry(nil, "LIFTOFF_NAMESPACE", "two words"),
		Entry(nil, "LIFTOFF_NAMESPACE_V2", "two words"),
		Entry(nil, "LIFTOFF_TLS", "enabled"),
		Entry(nil, "LIFTOFF_TLS_CA", "missing.pem"),
	)
})

var _ = DescribeTable("A config is invalid, and names the field but no secret,",
	func(field string, config connect.Config) {
		config.NameServers = append(config.NameServers, "127.0.0.1")
		Expect(config.Validate()).To(MatchError(And(HavePrefix(field), Not(ContainSubstring("hunter2")))))
	},
	Entry("with a wrong address", "NameServers", connect.Config{NameServers: []string{"127.0.0.1:0x"}}),
	Entry("with two sources of addresses", "NameServers and Resolver", connect.Config{Resolver: func(context.Context) ([]string, error) { return nil, nil }}),
	Entry("with two sources of credentials", "Credentials and CredentialsProvider", connect.Config{
		Credentials:         connect.Credentials{AccessKey: "access", SecretKey: "hunter2"},
		CredentialsProvider: func() (connect.Credentials, error) { return connect.Credentials{}, nil },
	}),
	Entry("with a line end in a secret", "Credentials:", connect.Config{Credentials: connect.Credentials{AccessKey: "access", SecretKey: "hunter2\n"}}),
	Entry("with a token alone", "Credentials:", connect.Config{Credentials: connect.Credentials{Token: "hunter2"}}),
	Entry("with a time-out that lacks its unit", "DialTimeout", connect.Config{DialTimeout: 3000}),
	Entry("with a space around a zone", "Zone", connect.Config{Zone: "east "}),
	Entry("with a wrong namespace", "Namespace:", connect.Config{Namespace: "two words"}),
	Entry("with a wrong namespace of the second kind", "NamespaceV2", connect.Config{NamespaceV2: "two words"}),
)

var _ = It("A printed config shows no secret", func() {
	config := connect.Config{Credentials: connect.Credentials{AccessKey: "access", SecretKey: "hunter2", Token: "hunter2"}}
	Expect(fmt.Sprintf("%v %+v %#v", config, config, &config)).To(And(ContainSubstring("access"), Not(ContainSubstring("hunter2"))))
})

var _ = It("Credentials that are logged as JSON show no secret", func() {
	var out bytes.Buffer
	credentials := connect.Credentials{AccessKey: "access", SecretKey: "hunter2", Token: "hunter2"}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("starting", "value", credentials, "pointer", &credentials)
	Expect(out.String()).To(And(ContainSubstring("access"), Not(ContainSubstring("hunter2"))))
})

var _ = DescribeTable("A logger over slog passes on levels and fields, as far as its handler wants them",
	func(level slog.Level, lines int) {
		var out bytes.Buffer
		logger := connect.Slog(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: level})))
		logger.WithField("broker", "a").Debug("detail")
		logger.WithField("broker", "a").WithError(errors.New("busy")).Warn("trouble")
		Expect(out.String()).To(And(ContainSubstring("level=WARN msg=trouble"), ContainSubstring("broker=a"), ContainSubstring("error=busy")))
		Expect(strings.Count(out.String(), "\n")).To(Equal(lines))
	},
	Entry("from debug", slog.LevelDebug, 2),
	Entry("from info", slog.LevelInfo, 1),
)
