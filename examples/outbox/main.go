// Outbox shows that no order is lost to an outage and a crash together. It starts a
// cluster and takes its broker down, runs a shop in a process of its own, and kills that
// once it has taken some orders. The shop's next process delivers them all.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/liftoff/liftoff/embedded"
)

// shopFile, in the environment, makes this program the shop, and names its database.
const shopFile = "SHOP_FILE"

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	var err error
	if file := os.Getenv(shopFile); file != "" {
		err = runShop(ctx, file, os.Stdin, os.Stdout)
	} else {
		err = run(ctx, os.Stdout)
	}
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "shop-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cluster, err := embedded.Start(embedded.WithTopic(topic, 1))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	env := append(os.Environ(), shopFile+"="+filepath.Join(dir, "shop.db"), "NAMESRV_ADDR="+cluster.NameServers()[0])

	fmt.Fprintln(out, "The broker is down, and the shop takes orders.")
	cluster.Broker("broker-a").Kill()
	items := []string{"tea", "ambrosia", "coffee", "cocoa"}
	if err := whileShopRuns(ctx, env, func(orders io.Writer, answers *bufio.Scanner) error {
		for _, item := range items {
			fmt.Fprintln(orders, item)
			if !answers.Scan() {
				return errors.New("the shop ended")
			}
			fmt.Fprintf(out, "  %-8s  %s\n", item, answers.Text())
		}
		return nil
	}); err != nil {
		return err
	}
	fmt.Fprintf(out, "The shop is killed. Consumers see %d orders.\n", cluster.MessageCount(topic))

	fmt.Fprintln(out, "Both restart. The killed relay's lease takes up to 6 s to run out.")
	if err := cluster.Broker("broker-a").Restart(); err != nil {
		return err
	}
	return whileShopRuns(ctx, env, func(io.Writer, *bufio.Scanner) error {
		messages, err := cluster.WaitMessages(ctx, topic, len(items)-1)
		var bodies []string
		for _, m := range messages {
			bodies = append(bodies, string(m.Body))
		}
		fmt.Fprintln(out, "Consumers see:", strings.Join(bodies, " "))
		return err
	})
}

// whileShopRuns starts the shop, calls do, and kills the shop with no warning.
func whileShopRuns(ctx context.Context, env []string, do func(orders io.Writer, answers *bufio.Scanner) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	shop := exec.CommandContext(ctx, self)
	shop.Env, shop.Stderr = env, os.Stderr
	orders, ordersErr := shop.StdinPipe()
	answers, answersErr := shop.StdoutPipe()
	if err := errors.Join(ordersErr, answersErr, shop.Start()); err != nil {
		return err
	}
	err = errors.Join(do(orders, bufio.NewScanner(answers)), shop.Process.Kill())
	_ = shop.Wait() // It reports the kill.
	return err
}
