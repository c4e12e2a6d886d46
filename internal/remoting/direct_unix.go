//go:build unix

package remoting

import (
	"net"
	"syscall"
)

// directWriter writes to a socket of package net without ever waiting for it.
type directWriter struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) (done bool) // made once, since a closure would be allocated for each write
	data    []byte
	written int
}

// newDirectWriter returns nil for anything but plain TCP.
func newDirectWriter(conn net.Conn) *directWriter {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	w := &directWriter{raw: raw}
	w.attempt = func(fd uintptr) bool {
		w.written = writeOnce(int(fd), w.data)
		return true
	}
	return w
}

func (w *directWriter) write(data []byte) int {
	if w == nil {
		return 0
	}
	w.data, w.written = data, 0
	_ = w.raw.Write(w.attempt) // It fails only for a closed socket, which takes nothing.
	w.data = nil
	return w.written
}

// writeOnce returns how much a socket that does not block has taken.
func writeOnce(fd int, data []byte) int {
	n, _ := syscall.Write(fd, data)
	return max(n, 0)
}
