package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
)

// settings are the lines of a Java properties file. A server ignores those it does not know, so
// one set serves both versions.
type settings map[string]string

func (s settings) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(&text, "%s=%s\n", name, s[name])
	}
	return text.String()
}

func (c *Cluster) setUpNameServer(s *Server) error {
	s.banner = "boot success"
	s.program.Main = "org.apache.rocketmq.namesrv.NamesrvStartup"
	s.program.Args = []string{"-c", s.path("conf/namesrv.conf")}
	conf := settings{"bindAddress": loopback, "listenPort": strconv.Itoa(s.ports.main()), "orderMessageEnable": "true"}
	conf["supportActingMaster"] = strconv.FormatBool(c.config.Replication == ActingSlave)
	return errors.Join(c.config.TLS.install(s.program), s.program.WriteFiles(map[string]string{"conf/namesrv.conf": conf.String()}))
}

func (c *Cluster) setUpBroker(s *Server) error {
	s.banner = "boot success"
	s.await = func(ctx context.Context) error {
		// Every broker has a topic named after itself. Of replicas, any may be the master.
		return c.admin.AwaitHost(ctx, s.name, func(h admin.Host) bool { return h.Addr == s.Addr() || slices.Contains(c.replicas, s) })
	}
	s.program.Main = "org.apache.rocketmq.broker.BrokerStartup"
	s.program.Args = []string{"-c", s.path("conf/broker.conf")}
	s.program.Tuning = c.config.BrokerTuning
	// By default a broker refuses writes on a disk that is 90% full. 5.x accepts no higher limit.
	s.program.Properties["rocketmq.broker.diskSpaceWarningLevelRatio"] = "0.999"
	s.program.Properties["rocketmq.broker.diskSpaceCleanForciblyRatio"] = "0.999"
	if c.config.Zones {
		s.program.Properties["rocketmq.zone"] = s.name
	}

	conf := c.brokerSettings(s)
	maps.Copy(conf, c.replicationSettings(s))
	files := map[string]string{}
	if len(c.config.Accounts) > 0 {
		maps.Copy(conf, accessControlSettings(c.config.Version))
		files["conf/plain_acl.yml"] = accountsFile(c.config.Accounts)
	}
	maps.Copy(conf, c.config.BrokerSettings)
	files["conf/broker.conf"] = conf.String()
	return errors.Join(c.config.TLS.install(s.program), s.program.WriteFiles(files))
}

func (c *Cluster) brokerSettings(s *Server) settings {
	conf := settings{
		"brokerClusterName":        ClusterName,
		"brokerName":               s.name,
		"brokerIP1":                loopback,
		"brokerIP2":                loopback,
		"bindAddress":              loopback,
		"listenPort":               strconv.Itoa(s.ports.main()),
		"haListenPort":             strconv.Itoa(s.ports.main() + 1),
		"namesrvAddr":              c.nameServer.Addr(),
		"registerNameServerPeriod": "10000", // the shortest allowed

		// Small files, where the defaults map gigabytes.
		"mappedFileSizeCommitLog":    strconv.Itoa(64 << 20),
		"mappedFileSizeConsumeQueue": "600000",
		"mappedFileSizeTimerLog":     strconv.Itoa(4 << 20),
		"maxHashSlotNum":             "100000",
		"maxIndexNum":                "2000000",
		"diskMaxUsedSpaceRatio":      "95",

		// An idle 5.x broker would otherwise keep a core busy: it scans its whole timer wheel every
		// second, and spins once a decision is older than the batch interval. A batch size of 1
		// still records each decision at once.
		"timerFlushIntervalMs":       "3600000",
		"transactionOpBatchInterval": "86400000",
		"transactionOpMsgMaxSize":    "1",

		"traceTopicEnable":         strconv.FormatBool(c.config.Trace),
		"recallMessageEnable":      strconv.FormatBool(c.config.Recall),
		"enableShutdownGracefully": strconv.FormatBool(c.config.GracefulShutdown),
		"shutdownWaitTimeSeconds":  "5",
	}
	if !c.config.DefaultBusySettings {
		// A busy test machine stalls a broker for longer than the 200 ms and 1 s after which it
		// would refuse sends.
		conf["waitTimeMillsInSendQueue"] = "10000"
		conf["osPageCacheBusyTimeOutMills"] = "10000"
	}
	if c.config.FastTransactionChecks {
		conf["transactionTimeOut"] = "1000"
		conf["transactionCheckInterval"] = "1000"
		conf["transactionCheckMax"] = "120"
	}
	return conf
}

func (c *Cluster) setUpProxy(s *Server) error {
	s.banner = "startup successfully"
	s.program.Main = "org.apache.rocketmq.proxy.ProxyStartup"
	s.program.Args = []string{"-pc", s.path("conf/proxy.json")}
	conf := settings{
		"proxyMode":           "cluster",
		"rocketMQClusterName": ClusterName,
		"namesrvAddr":         c.nameServer.Addr(),
		"localServeAddr":      loopback,
		"remotingAccessAddr":  loopback,
		"remotingListenPort":  strconv.Itoa(s.ports.main()),
		"grpcServerPort":      strconv.Itoa(s.ports.secondary()),

		"transactionHeartbeatPeriodSecond": "1", // Checks come only after a heartbeat, by default 20 s away.
	}
	if len(c.config.Accounts) > 0 {
		maps.Copy(conf, proxyAccessControlSettings())
	}
	text, err := json.Marshal(conf)
	if err != nil {
		return err
	}
	return s.program.WriteFiles(map[string]string{"conf/proxy.json": string(text)})
}
