package remoting

import (
	"net"
	"testing"
)

func TestOpaqueOfAPendingCallIsNotUsedAgain(t *testing.T) {
	near, _ := net.Pipe()
	conn, err := newConn(near, Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	var old, young Frame
	for _, request := range []*Frame{&old, &young} {
		conn.opaque = 0 // as after 2³² requests
		if err := conn.CallAsync(t.Context(), request, 0, func(*Frame, error) {}); err != nil {
			t.Fatal(err)
		}
	}
	if old.Opaque == young.Opaque {
		t.Errorf("both calls have the opaque %d", old.Opaque)
	}
}
