//go:build !unix

package remoting

import "net"

// directWriter writes nothing here, since a write cannot be kept from waiting.
type directWriter struct{}

func newDirectWriter(net.Conn) *directWriter { return nil }

func (*directWriter) write([]byte) int { return 0 }
