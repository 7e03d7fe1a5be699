// Package peer holds what the Go consumers in peers/ share, so that they
// differ only in how they use SQS.
package peer

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"strconv"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/time/rate"
)

// Flags are those of sqsward work, which every peer takes too.
type Flags struct {
	QueueURL, HandlerURL, Endpoint string
	Concurrency                    int
}

// Parse reads the command line.
func Parse() Flags {
	var f Flags
	flag.StringVar(&f.QueueURL, "queue", "", "URL of the queue")
	flag.StringVar(&f.HandlerURL, "http", "", "URL of the handler; without it, a Go function decodes each body")
	flag.StringVar(&f.Endpoint, "endpoint-url", "", "URL of the emulator")
	flag.IntVar(&f.Concurrency, "concurrency", 1, "most handler calls at once")
	flag.Parse()
	return f
}

// SQS returns a client that never has to close a connection for want of room
// in its pool. The SDK's default of ten would cost a busy peer dearly.
func (f Flags) SQS(ctx context.Context) (*sqs.Client, error) {
	const batcherCalls = 200 // gocloud makes up to 100 receives and 100 deletes at once
	pool := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns = 2*f.Concurrency + batcherCalls
		t.MaxIdleConnsPerHost = t.MaxIdleConns
	})
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(pool), config.WithBaseEndpoint(f.Endpoint))
	if err != nil {
		return nil, err
	}
	return sqs.NewFromConfig(cfg), nil
}

// Handler returns a function that posts a body over a pooled connection and
// reports whether it was accepted. With no URL, it only decodes the body.
func (f Flags) Handler() func(body []byte) bool {
	if f.HandlerURL == "" {
		return func(body []byte) bool {
			var order struct{ ID string }
			return json.Unmarshal(body, &order) == nil
		}
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: f.Concurrency, DisableCompression: true}}
	budget, _ := strconv.Atoi(os.Getenv("BENCH_BYTES_PER_SECOND")) // unset is no budget
	limiter := rate.NewLimiter(rate.Limit(budget), budget)
	return func(body []byte) bool {
		if budget > 0 && limiter.WaitN(context.Background(), len(body)) != nil {
			return false
		}
		resp, err := client.Post(f.HandlerURL, "application/json", bytes.NewReader(body))
		if err != nil {
			return false
		}
		defer func() { _ = resp.Body.Close() }()
		_, err = io.Copy(io.Discard, resp.Body)
		return err == nil && resp.StatusCode == http.StatusOK
	}
}
