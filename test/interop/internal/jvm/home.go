package jvm

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Files in a program's home. 4.9 insists on the names of its two.
const (
	agentJar             = "conf/agent.jar"
	hostsFile            = "conf/hosts"
	logConfig4Broker     = "conf/logback_broker.xml"
	logConfig4NameServer = "conf/logback_namesrv.xml"
	logConfig5           = "conf/logback.xml"
)

// logConfig sends every logger to one file of bounded size. Its argument is logback's package,
// which 5.x has moved.
const logConfig = `<configuration>
  <appender name="file" class="%[1]s.core.rolling.RollingFileAppender">
    <file>${user.home}/rocketmq.log</file>
    <rollingPolicy class="%[1]s.core.rolling.FixedWindowRollingPolicy">
      <fileNamePattern>${user.home}/rocketmq.%%i.log</fileNamePattern>
      <maxIndex>1</maxIndex>
    </rollingPolicy>
    <triggeringPolicy class="%[1]s.core.rolling.SizeBasedTriggeringPolicy">
      <maxFileSize>10MB</maxFileSize>
    </triggeringPolicy>
    <encoder><pattern>%%d{HH:mm:ss.SSS} %%p %%c{0} %%m%%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="file"/></root>
</configuration>
`

func (p Program) furnishHome() error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	agent, err := packAgent()
	if err != nil {
		return err
	}
	plain := fmt.Sprintf(logConfig, "ch.qos.logback")
	return p.WriteFiles(map[string]string{
		agentJar: agent,
		// The JVM resolves names from this file alone, so it cannot find an outside host.
		hostsFile:            "127.0.0.1 localhost " + hostname + "\n",
		logConfig4Broker:     plain,
		logConfig4NameServer: plain,
		logConfig5:           fmt.Sprintf(logConfig, "org.apache.rocketmq.logging.ch.qos.logback"),
	})
}

// packAgent returns a jar that only names java/agent/LoopbackOnly, which is on the class path.
func packAgent() (string, error) {
	var jar strings.Builder
	archive := zip.NewWriter(&jar)
	manifest, err := archive.Create("META-INF/MANIFEST.MF")
	if err != nil {
		return "", err
	}
	_, err = io.WriteString(manifest, "Premain-Class: agent.LoopbackOnly\nCan-Redefine-Classes: true\n")
	err = errors.Join(err, archive.Close())
	return jar.String(), err
}

// WriteFiles writes each text under its path relative to p.Home, creating folders as needed.
func (p Program) WriteFiles(files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(p.Home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
