package notify

import (
	"bytes"
	"context"
	"net/http"
	"regexp"
	"time"
)

type slack struct {
	endpoint
	lastSent time.Time
}

// Slack is a channel's incoming webhook.
func Slack(transport http.RoundTripper, webhookURL string) Target {
	return &slack{endpoint: endpoint{transport: transport, url: webhookURL}}
}

func (*slack) Name() string { return "slack" }

func (s *slack) pace() time.Duration { return time.Until(s.lastSent.Add(chatGap)) }

// slackReason is a refusal such as no_service. Anything longer might quote the URL.
var slackReason = regexp.MustCompile(`^[a-z_]{1,60}$`)

func (s *slack) send(ctx context.Context, notices []notice) (int, error) {
	text, count := layout(plainLayout).compose(notices)
	got, err := s.post(ctx, map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
	s.lastSent = time.Now()
	if err != nil {
		return count, err
	}
	return count, got.err(string(slackReason.Find(bytes.TrimSpace(got.body))))
}
