package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/failure/retryafter"
)

const maxAnswer = 64 << 10

// endpoint is a URL that takes JSON. The URL is often a secret, so no error has it.
type endpoint struct {
	transport http.RoundTripper
	url       string
	headers   map[string]string
}

type answer struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

func (e endpoint) post(ctx context.Context, payload any) (answer, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return answer{}, errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "sqsward")
	for name, value := range e.headers {
		request.Header.Set(name, value)
	}
	// A redirect would turn the POST into a GET, whose success would prove nothing.
	client := http.Client{Transport: e.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return answer{}, &temporaryError{error: fmt.Errorf("no response: %w", err)}
	}
	defer func() { _ = response.Body.Close() }()
	body, _ = io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status stands without it
	return answer{status: response.StatusCode, body: body, retryAfter: retryafter.Read(response.Header, longestAsked)}, nil
}

// err is nil for a success. The service's own reason, if any, must be safe to log.
func (a answer) err(reason string) error {
	if a.status >= http.StatusOK && a.status < http.StatusMultipleChoices {
		return nil
	}
	text := strings.TrimSpace(fmt.Sprintf("answered %d %s", a.status, http.StatusText(a.status)))
	if reason != "" {
		text += ": " + reason
	}
	if mayPass(a.status) {
		return &temporaryError{errors.New(text), a.retryAfter}
	}
	return errors.New(text)
}

func mayPass(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError
}

type webhook struct{ endpoint }

// Webhook is a URL that takes each notice as a JSON object.
func Webhook(transport http.RoundTripper, url string, headers map[string]string) Target {
	return &webhook{endpoint{transport: transport, url: url, headers: headers}}
}

func (webhook) Name() string { return "webhook" }

func (w webhook) send(ctx context.Context, notices []notice) (int, error) {
	got, err := w.post(ctx, notices[0])
	return 1, cmp.Or(err, got.err(""))
}
