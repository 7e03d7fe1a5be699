// Package sqsclient adapts SDK clients to long, busy use.
package sqsclient

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// Tune returns a copy of client that keeps enough connections open for that
// many calls at once, and on which one failing call cannot use up the retries
// of the others. The caller's client is left as it was.
func Tune(client *sqs.Client, connections int) *sqs.Client {
	return sqs.New(client.Options(), func(o *sqs.Options) {
		o.HTTPClient = HideWriteTo(widenPool(o.HTTPClient, connections))
		o.Protocol = client.Options().Protocol // New has reset it
		o.Retryer = withoutQuota(o.Retryer)
	})
}

// widenPool lifts the SDK's limit of ten idle connections, past which every
// call pays for a handshake. A client of the user's own making is left alone.
func widenPool(client aws.HTTPClient, connections int) aws.HTTPClient {
	switch c := client.(type) {
	case plainBodyClient:
		return widenPool(c.next, connections)
	case *awshttp.BuildableClient:
		return c.WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConnsPerHost = max(t.MaxIdleConnsPerHost, connections)
			t.MaxIdleConns = max(t.MaxIdleConns, connections)
		})
	}
	return client
}

// HideWriteTo works round a race in which net/http, copying the SDK's request
// body through its WriteTo after a very quick answer, closes the connection
// under that answer. The SDK then repeats the call, stranding a received batch.
func HideWriteTo(client aws.HTTPClient) aws.HTTPClient {
	if _, done := client.(plainBodyClient); done {
		return client
	}
	return plainBodyClient{client}
}

type plainBodyClient struct{ next aws.HTTPClient }

// smallBody takes in a batch of ten receipt handles.
const smallBody = 8 << 10

func (c plainBodyClient) Do(req *http.Request) (*http.Response, error) {
	switch {
	case req.Body == nil || req.Body == http.NoBody:
	case req.ContentLength > 0 && req.ContentLength <= smallBody:
		// net/http sends a body that it knows to be in memory together with the headers.
		body := make([]byte, req.ContentLength)
		_, err := io.ReadFull(req.Body, body)
		if err := errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
	default:
		req.Body = struct{ io.ReadCloser }{req.Body}
	}
	return c.next.Do(req)
}

func withoutQuota(retryer aws.Retryer) aws.Retryer {
	if standard, ok := retryer.(aws.RetryerV2); ok {
		return unmetered{standard}
	}
	return retryer
}

// unmetered drops the SDK's shared bucket of retry tokens, which failing polls
// would drain at the expense of deletes. Callers back off by themselves.
type unmetered struct{ aws.RetryerV2 }

func (unmetered) GetRetryToken(context.Context, error) (func(error) error, error) {
	return func(error) error { return nil }, nil
}
