package main

import (
	"context"
	"encoding/binary"
	"net"
	"strconv"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/wire"
)

const (
	pullMessage = 11
	// pullSize is the most messages that a broker gives in one answer.
	pullSize    = 32
	rawInFlight = 32
)

// pullRaw shows what a broker can serve: it decodes no message, and asks for offsets ahead without
// waiting to learn them.
func pullRaw(m *meter) error {
	hosts, err := admin.Client{NameServer: m.NameServer}.Route(context.Background(), m.Topic)
	if err != nil {
		return err
	}
	conn, err := net.Dial("tcp", hosts[0].Addr)
	if err != nil {
		return err
	}
	defer conn.Close()

	var frame []byte
	pull := func(n int) {
		header := wire.Header{Code: pullMessage, Version: wire.Version, Opaque: int32(n), Fields: map[string]string{
			"consumerGroup": m.Group, "topic": m.Topic, "queueId": strconv.Itoa(n % queues), "queueOffset": strconv.Itoa(n / queues * pullSize),
			"maxMsgNums": strconv.Itoa(pullSize), "sysFlag": "4", "subscription": "*", "expressionType": "TAG",
			"commitOffset": "0", "suspendTimeoutMillis": "0", "subVersion": "0",
		}}
		frame = header.AppendBinary(frame[:0], 0)
		_, _ = conn.Write(frame) // The next read fails too.
	}
	for n := range rawInFlight {
		pull(n)
	}
	for n, reader := rawInFlight, wire.NewReader(conn); m.left.Load() > 0; n++ {
		answer, err := reader.Next()
		if err != nil {
			return err
		}
		if answer.Code != wire.Success {
			return &admin.Refusal{Code: answer.Code, Remark: answer.Remark()}
		}
		pull(n)
		for records := answer.Body; len(records) > 0; records = records[binary.BigEndian.Uint32(records):] {
			m.see(nil)
		}
	}
	return nil
}
