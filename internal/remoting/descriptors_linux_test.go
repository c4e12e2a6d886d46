package remoting_test

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
)

func openSockets() (count int) {
	GinkgoHelper()
	for _, fd := range must(os.ReadDir("/proc/self/fd")) {
		if target, _ := os.Readlink("/proc/self/fd/" + fd.Name()); strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}

var _ = onBothTransports("A closed client and server", func(config remoting.Config) {
	It("leave no socket open", func() {
		before := openSockets()
		server := serve(config, echo)
		client := newClient(remoting.ClientConfig{Config: config, MinConns: 4})
		Expect(client.Call(bounded(), at(server.Addr()), saying("hi"))).To(says("hi"))
		Expect(openSockets()).To(BeNumerically(">", before))

		client.Close()
		server.Close()
		Eventually(openSockets).Should(BeNumerically("<=", before))
	})
})
