package forward

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"

	"github.com/sqsward/sqsward/worker"
)

// maxDrain is how much of an unwanted answer is read to save its connection.
const maxDrain = 64 << 10

// HTTPConfig describes an endpoint. Only URL is required.
type HTTPConfig struct {
	URL string
	// Socket is a Unix socket to dial instead of the URL's host.
	Socket string
	// Headers go with every request, and replace ours of the same name.
	Headers map[string]string
	// RootCAs verifies the server. Nil means the system's authorities.
	RootCAs *x509.CertPool
	// Connections is how many to keep open between calls.
	Connections int
	// PeriodicTasks lets a Beanstalk periodic task, and so any sender, choose the path.
	PeriodicTasks bool
	Rules         Rules
}

// HTTP posts each message to an endpoint.
type HTTP struct {
	*endpoint
	config HTTPConfig
}

// NewHTTP checks the configuration, and dials nothing.
func NewHTTP(config HTTPConfig) (*HTTP, error) {
	e, err := newEndpoint(http.MethodPost, config)
	if err != nil {
		return nil, err
	}
	return &HTTP{endpoint: e, config: config}, nil
}

// Close closes the idle connections.
func (h *HTTP) Close() { h.transport.CloseIdleConnections() }

// Handle posts the message, and succeeds on any 2xx status.
func (h *HTTP) Handle(ctx context.Context, m *worker.Message) error {
	_, err := h.Call(ctx, m, Extra{})
	return err
}

// Call posts the message and returns the answer's body.
func (h *HTTP) Call(ctx context.Context, m *worker.Message, extra Extra) ([]byte, error) {
	output, err := h.post(ctx, m, extra)
	return output, h.config.Rules.Apply(err)
}

func (h *HTTP) post(ctx context.Context, m *worker.Message, extra Extra) ([]byte, error) {
	request := h.template.WithContext(ctx)
	request.Header = headersFor(m, extra.Facts, h.template.Header)
	body := m.Body
	if task, ok := periodicTaskOf(m); ok && h.config.PeriodicTasks {
		task.describe(request.Header)
		task.aim(request)
		body = nil // it is a fixed sentence, which a JSON parser would refuse
	}
	if len(body) > 0 {
		// GetBody lets the transport start again if the server cannot have seen the request.
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	// A bare transport follows no redirect, and copies less than a client.
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return nil, noAnswer(ctx, h.name, err)
	}
	defer func() { _ = response.Body.Close() }()

	switch {
	case !succeeded(response):
		return nil, refusal(h.name, response)
	case extra.MaxOutput == 0:
		drain(response)
		return nil, nil
	}
	output, err := io.ReadAll(io.LimitReader(response.Body, int64(extra.MaxOutput)+1))
	switch {
	case err != nil:
		return nil, noAnswer(ctx, h.name, err)
	case len(output) > extra.MaxOutput:
		return nil, outputTooLarge(h.name, extra.MaxOutput)
	}
	return output, nil
}

// HealthCheck returns a check that passes when a GET of url gets a 2xx status.
// A URL on the handler's own host is reached as the handler is, with its socket
// and headers; any other gets neither. The handler may be nil.
func HealthCheck(url string, handler *HTTP) (func(context.Context) error, error) {
	config := HTTPConfig{URL: url}
	if handler != nil {
		config.RootCAs = handler.config.RootCAs
		if target, err := ParseURL(url); err == nil && origin(target) == origin(handler.template.URL) {
			config.Socket, config.Headers = handler.config.Socket, handler.config.Headers
		}
	}
	e, err := newEndpoint(http.MethodGet, config)
	if err != nil {
		return nil, err
	}
	e.transport.DisableKeepAlives = true
	return func(ctx context.Context) error {
		response, err := e.transport.RoundTrip(e.template.WithContext(ctx))
		if err != nil {
			return noAnswer(ctx, e.name, err)
		}
		defer func() { _ = response.Body.Close() }()
		if !succeeded(response) {
			return fmt.Errorf("health check: %w", &statusError{e.name, response.StatusCode})
		}
		return nil
	}, nil
}

func succeeded(response *http.Response) bool { return response.StatusCode/100 == 2 }

// drain ignores errors, because the status has already given the verdict.
func drain(response *http.Response) {
	if response.ContentLength != 0 {
		_, _ = io.CopyN(io.Discard, response.Body, maxDrain)
	}
}
