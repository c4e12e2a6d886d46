package route

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

const maxAddressList = 64 << 10

// Resolver returns the current nameservers, in any form that [ParseNameServers]
// reads. It is called before the first look-up, every 30 seconds, and when no
// nameserver answers. If it fails, the last list stays in use. It must return
// when ctx ends.
type Resolver func(ctx context.Context) ([]string, error)

// HTTPResolver returns a Resolver that gets the list, of at most 64 KiB, from
// the address server at url. A nil client means [http.DefaultClient].
func HTTPResolver(url string, client *http.Client) Resolver {
	if client == nil {
		client = http.DefaultClient
	}
	return func(ctx context.Context) ([]string, error) {
		addrs, err := fetchList(ctx, client, url)
		if err != nil {
			return nil, fmt.Errorf("address server: %w", err)
		}
		return addrs, nil
	}
}

func fetchList(ctx context.Context, client *http.Client, url string) ([]string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true // an idle connection would outlive the producer
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with status %d", request.URL.Redacted(), response.StatusCode)
	}
	list, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAddressList))
	if err != nil {
		return nil, err
	}
	return ParseNameServers(string(list))
}
