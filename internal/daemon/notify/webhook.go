package notify

import (
	"context"
	"net/http"
)

type webhook struct{ endpoint }

// Webhook is a URL that takes each notice as a JSON object.
func Webhook(transport http.RoundTripper, url string, headers map[string]string) Target {
	return webhook{endpoint{transport: transport, url: url, headers: headers}}
}

func (webhook) Name() string { return "webhook" }

func (w webhook) send(ctx context.Context, notices []notice) (int, error) {
	got, err := w.post(ctx, notices[0])
	if err != nil {
		return 1, err
	}
	return 1, got.err("")
}
