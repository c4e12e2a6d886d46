package remoting

import (
	"context"
	"fmt"
	"sync/atomic"
)

// The two results that this layer gives by itself.
const (
	codeSystemError  = 1
	codeNotSupported = 3
)

// Handler serves a request. It runs on the connection's reader, so requests
// arrive in order and nothing more is read until it returns. To take time, it
// keeps the [Request] and answers later, from any goroutine. A handler that
// blocks on purpose must return when the request's context ends.
type Handler func(*Request)

// Mux holds a handler for each request code.
type Mux map[int]Handler

// Serve is a [Handler] that passes r to the handler of its code, or answers
// that the code is not supported.
func (m Mux) Serve(r *Request) {
	if handle, ok := m[r.Code]; ok {
		handle(r)
		return
	}
	r.Reply(&Frame{Code: codeNotSupported, Remark: fmt.Sprintf("request type %d not supported", r.Code)})
}

// Request is a frame that the peer sent, and the means to answer it.
type Request struct {
	*Frame
	Conn *Conn

	answered atomic.Bool
}

// Context returns a context that ends with the request's connection.
func (r *Request) Context() context.Context { return r.Conn.Context() }

// Reply sends response, in the request's encoding, and never blocks. It sets
// the response's header but for Code, Remark and Fields, and keeps no reference
// to it. Only the first answer counts, and a oneway request gets none.
func (r *Request) Reply(response *Frame) {
	if r.IsOneway() || r.answered.Swap(true) {
		return
	}
	response.Encoding, response.Opaque, response.Flag = r.Encoding, r.Opaque, FlagResponse
	if err := r.Conn.respond(response); err != nil {
		*response = Frame{Code: codeSystemError, Opaque: r.Opaque, Flag: FlagResponse, Remark: err.Error()}
		_ = r.Conn.respond(response) // only size can fail, and this one is small
	}
}

// Fail answers with a system error whose remark is err's text.
func (r *Request) Fail(err error) {
	r.Reply(&Frame{Code: codeSystemError, Remark: err.Error()})
}
