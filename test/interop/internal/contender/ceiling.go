package contender

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/liftoff/liftoff/test/interop/internal/admin"
	"github.com/liftoff/liftoff/test/interop/internal/load"
	"github.com/liftoff/liftoff/test/interop/internal/wire"
)

const ceilingBatchSize = 256

// A ceiling shows what a server can take: it does none of a producer's work, and writes the same
// ready-made batches over and over.
type ceiling []*pipeline

// A pipeline keeps each of its frames in flight on one connection. A frame's index is its opaque.
type pipeline struct {
	conn   net.Conn
	reader *wire.Reader
	frames [][]byte
}

func openCeiling(ctx context.Context, setup Setup, w *load.Work) (ceiling, error) {
	hosts, err := admin.Client{NameServer: w.NameServer}.Route(ctx, w.Topics[0])
	if err != nil {
		return nil, err
	}
	var c ceiling
	for range setup.Connections {
		conn, err := net.Dial("tcp", hosts[0].Addr)
		if err != nil {
			return nil, errors.Join(err, c.close())
		}
		c = append(c, &pipeline{conn: conn, reader: wire.NewReader(conn)})
	}
	for i := range setup.Batches {
		p := c[i%len(c)]
		p.frames = append(p.frames, batchFrame(w, i%hosts[0].Queues, len(p.frames)))
	}
	return c, nil
}

func batchFrame(w *load.Work, queue, opaque int) []byte {
	var batch []byte
	for i := range ceilingBatchSize {
		body := w.Bodies[i%len(w.Bodies)]
		properties := fmt.Sprintf("UNIQ_KEY\x01%016X%016X\x02", rand.Uint64(), rand.Uint64())
		batch = binary.BigEndian.AppendUint32(batch, uint32(22+len(body)+len(properties)))
		batch = append(batch, make([]byte, 12)...) // magic, CRC and flag
		batch = append(binary.BigEndian.AppendUint32(batch, uint32(len(body))), body...)
		batch = append(binary.BigEndian.AppendUint16(batch, uint16(len(properties))), properties...)
	}
	header := wire.Header{Code: wire.SendBatch, Version: wire.Version, Opaque: int32(opaque), Fields: map[string]string{
		"a": group, "b": w.Topics[0], "c": "TBW102", "d": "4", "e": strconv.Itoa(queue), "f": "0",
		"g": strconv.FormatInt(time.Now().UnixMilli(), 10), "h": "0", "m": "true",
	}}
	return append(header.AppendBinary(nil, len(batch)), batch...)
}

func (c ceiling) run(t *load.Turn) {
	var pipelines sync.WaitGroup
	for _, p := range c {
		pipelines.Go(func() { p.run(t) })
	}
	pipelines.Wait()
}

// run writes a frame again as soon as it is answered. The few answers that can be pending fit in
// the socket, so one goroutine can both write and read.
func (p *pipeline) run(t *load.Turn) {
	sentAt, inFlight := make([]time.Time, len(p.frames)), 0
	write := func(i int) {
		sentAt[i] = time.Now()
		inFlight++
		t.Attempted(ceilingBatchSize)
		_, _ = p.conn.Write(p.frames[i]) // The next read fails too.
	}
	for i := range p.frames {
		write(i)
	}
	for ; inFlight > 0; inFlight-- {
		answer, err := p.reader.Next()
		if err != nil {
			t.Failed(inFlight*ceilingBatchSize, err)
			return
		}
		if answer.Code != wire.Success {
			t.Failed(ceilingBatchSize, &admin.Refusal{Code: answer.Code, Remark: answer.Remark()})
		}
		if t.Answered(sentAt[answer.Opaque]); !t.Over() {
			write(int(answer.Opaque))
		}
	}
}

func (c ceiling) close() (err error) {
	for _, p := range c {
		err = errors.Join(err, p.conn.Close())
	}
	return err
}
