// Package spot watches an EC2 instance's metadata for a Spot interruption notice.
package spot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

const (
	// interval is what AWS suggests for a notice that comes two minutes ahead.
	interval  = 5 * time.Second
	maxNotice = 4 << 10
)

// Notice says what EC2 will do to the instance, and when.
type Notice struct {
	Action string `json:"action"` // terminate, stop or hibernate
	Time   string `json:"time"`
}

// Watcher asks the instance metadata service, with IMDSv2.
type Watcher struct {
	client *imds.Client
	log    *slog.Logger
}

// NewWatcher returns a watcher of endpoint, or of the SDK's default if that is
// empty. A nil client is the SDK's own.
func NewWatcher(client imds.HTTPClient, endpoint string, log *slog.Logger) *Watcher {
	return &Watcher{log: log, client: imds.New(imds.Options{
		HTTPClient: client, Endpoint: endpoint, ClientEnableState: imds.ClientEnabled,
		EnableFallback: aws.FalseTernary, // or one failure to get a token would end IMDSv2 for good
		Retryer:        aws.NopRetryer{}, // the next poll is the retry
	})}
}

// Await returns the notice when there is one, and false if ctx ends first.
func (w *Watcher) Await(ctx context.Context) (Notice, bool) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	// One failure says little: a token that has expired costs a poll.
	for failures := 0; ; {
		notice, err := w.ask(ctx)
		if err == nil && notice.Action != "" {
			return notice, true
		}
		if failures++; err == nil {
			failures = 0
		} else if failures == 2 && ctx.Err() == nil {
			w.log.Warn("instance metadata cannot be read, so a Spot interruption notice would be missed; a container needs a hop limit of 2", "error", err)
		}
		select {
		case <-ctx.Done():
			return Notice{}, false
		case <-ticker.C:
		}
	}
}

// ask gives the zero notice while there is none.
func (w *Watcher) ask(ctx context.Context) (Notice, error) {
	ctx, cancel := context.WithTimeout(ctx, interval)
	defer cancel()
	out, err := w.client.GetMetadata(ctx, &imds.GetMetadataInput{Path: "spot/instance-action"})
	var response interface{ HTTPStatusCode() int }
	if errors.As(err, &response) && response.HTTPStatusCode() == http.StatusNotFound {
		return Notice{}, nil
	}
	if err != nil {
		return Notice{}, err
	}
	defer func() { _ = out.Content.Close() }()
	var notice Notice
	if err := json.NewDecoder(io.LimitReader(out.Content, maxNotice)).Decode(&notice); err != nil {
		return Notice{}, fmt.Errorf("the response is not a Spot interruption notice: %w", err)
	}
	return notice, nil
}
