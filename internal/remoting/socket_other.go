//go:build !((linux || darwin) && (amd64 || arm64))

package remoting

import "net"

// netpoll does not build here, so the standard library carries everything.

func prepareNetpoll() {}

func openNetpoll(tcp *net.TCPConn) (socket, error) { return newStandardSocket(tcp), nil }
