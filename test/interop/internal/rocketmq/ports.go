package rocketmq

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

// Blocks lie below the range from which the kernel picks ports, so that no outgoing connection
// takes one while its server is down.
const (
	firstPort = 20000
	lastPort  = 32000
	blockSize = 4
)

// A portBlock is four consecutive ports. A broker listens on its main port, on that − 2 and on
// that + 1. The harness listens on the remaining one, to keep other clusters off the block.
type portBlock struct {
	first int
	claim net.Listener
}

func (b portBlock) secondary() int { return b.first }
func (b portBlock) main() int      { return b.first + 2 }
func (b portBlock) release()       { b.claim.Close() }

func claimPorts() (portBlock, error) {
	for range 100 {
		first := firstPort + blockSize*rand.IntN((lastPort-firstPort)/blockSize)
		claim, err := listen(first + 1)
		if err != nil {
			continue
		}
		if isFree(first) && isFree(first+2) && isFree(first+3) {
			return portBlock{first: first, claim: claim}, nil
		}
		claim.Close()
	}
	return portBlock{}, errors.New("no free ports on loopback")
}

func isFree(port int) bool {
	listener, err := listen(port)
	return err == nil && listener.Close() == nil
}

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
}
