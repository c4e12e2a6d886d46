package admin

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/liftoff/liftoff/test/interop/internal/wire"
)

// A Refusal is the error for an answer other than a success.
type Refusal struct {
	Code   int
	Remark string
}

// Error returns the code and the remark.
func (r *Refusal) Error() string { return fmt.Sprintf("code %d: %s", r.Code, r.Remark) }

// call makes one request on a connection of its own, and fails unless the answer is a success.
func (c Client) call(ctx context.Context, addr string, code int, fields map[string]string) (*wire.Frame, error) {
	return c.callWithBody(ctx, addr, code, fields, nil)
}

func (c Client) callWithBody(ctx context.Context, addr string, code int, fields map[string]string, body []byte) (*wire.Frame, error) {
	response, err := c.exchange(ctx, addr, &wire.Header{Code: code, Version: wire.Version, Fields: c.sign(fields, body)}, body)
	switch {
	case err != nil:
		return nil, fmt.Errorf("request %d to %s: %w", code, addr, err)
	case response.Code != wire.Success:
		return nil, fmt.Errorf("request %d to %s: %w", code, addr, &Refusal{Code: response.Code, Remark: response.Remark()})
	}
	return &response, nil
}

func (c Client) exchange(ctx context.Context, addr string, request *wire.Header, body []byte) (wire.Frame, error) {
	dial := new(net.Dialer).DialContext
	if c.TLS != nil {
		dial = (&tls.Dialer{Config: c.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", addr)
	if err != nil {
		return wire.Frame{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	if _, err := conn.Write(append(request.AppendJSON(nil, len(body)), body...)); err != nil {
		return wire.Frame{}, err
	}
	return wire.NewReader(conn).Next()
}

// sign returns fields with an access key and a signature added, if c has credentials.
func (c Client) sign(fields map[string]string, body []byte) map[string]string {
	if c.AccessKey == "" {
		return fields
	}
	signed := map[string]string{"AccessKey": c.AccessKey}
	maps.Copy(signed, fields)
	mac := hmac.New(sha1.New, []byte(c.SecretKey))
	for _, name := range slices.Sorted(maps.Keys(signed)) {
		mac.Write([]byte(signed[name]))
	}
	mac.Write(body)
	signed["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
	return signed
}
