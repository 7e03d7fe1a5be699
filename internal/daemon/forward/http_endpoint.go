package forward

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	dialTimeout      = 5 * time.Second
	handshakeTimeout = 10 * time.Second
	maxAnswerHeaders = 256 << 10
	// A call fails if the server closes its connection just then, and only the queue may retry.
	// So a connection is given up before any server would: the shortest time that Keep-Alive
	// can announce is a second, and gunicorn and uvicorn close after two and five unannounced.
	idleTimeout = 750 * time.Millisecond
)

// endpoint is a URL and the way to it.
type endpoint struct {
	name      string // safe to log: a URL's path, query and user may hold secrets
	template  *http.Request
	transport *http.Transport
	firstHop  string // the host and port of the server, or of the proxy before it
}

func newEndpoint(method string, config HTTPConfig) (*endpoint, error) {
	target, err := ParseURL(config.URL)
	if err != nil {
		return nil, err
	}
	template, err := newTemplate(method, target, config.Headers)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	e := &endpoint{name: origin(target), template: template, firstHop: hostPort(target), transport: &http.Transport{
		DialContext:            dialer.DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: config.RootCAs},
		TLSHandshakeTimeout:    handshakeTimeout,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    config.Connections,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxAnswerHeaders,
		DisableCompression:     true,
	}}
	if config.Socket != "" {
		e.name = "unix:" + config.Socket
		e.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", config.Socket)
		}
		return e, nil
	}
	proxy, err := http.ProxyFromEnvironment(template)
	if err != nil {
		return nil, errors.New("the proxy in HTTP_PROXY or HTTPS_PROXY cannot be used; correct it, or add the handler's host to NO_PROXY")
	}
	if proxy != nil {
		e.transport.Proxy, e.firstHop = http.ProxyURL(proxy), hostPort(proxy)
	}
	return e, nil
}

// Reachable opens a connection and closes it.
func (e *endpoint) Reachable(ctx context.Context) error {
	conn, err := e.transport.DialContext(ctx, "tcp", e.firstHop)
	if err != nil {
		return noAnswer(ctx, e.name, err)
	}
	return conn.Close()
}

// ParseURL reads an endpoint's URL. Its error does not repeat the URL.
func ParseURL(text string) (*url.URL, error) {
	target, err := url.Parse(strings.TrimSpace(text))
	if err != nil || (target.Scheme != "http" && target.Scheme != "https") || target.Hostname() == "" {
		return nil, errors.New("not an http:// or https:// URL; write it like http://127.0.0.1:8080/messages")
	}
	if port, err := strconv.ParseUint(cmp.Or(target.Port(), "80"), 10, 16); err != nil || port == 0 {
		return nil, fmt.Errorf("the URL's port is %s; use one from 1 to 65535", target.Port())
	}
	return target, nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

func hostPort(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// newTemplate builds all that the requests to one endpoint have in common.
func newTemplate(method string, target *url.URL, headers map[string]string) (*http.Request, error) {
	request := &http.Request{Method: method, URL: target, Header: http.Header{
		// Middleware written for Elastic Beanstalk knows its daemon by this name.
		"User-Agent": {"aws-sqsd/1.1"},
	}}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/json")
	}
	if target.User != nil {
		password, _ := target.User.Password()
		request.SetBasicAuth(target.User.Username(), password)
	}
	for name, value := range headers {
		value = strings.TrimSpace(value) // a secret read from a file often ends in a newline
		switch canonical := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name):
			start, _, _ := strings.Cut(name, ":") // what follows may be a secret value
			return nil, fmt.Errorf("the header name that begins %q is not valid; use only letters, digits and -", start)
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("the value of the header %s has a line break or another control character; remove it", canonical)
		case canonical == "Content-Length" || canonical == "Transfer-Encoding":
			return nil, fmt.Errorf("the header %s is set automatically for each message; remove it", canonical)
		case canonical == "Idempotency-Key" || canonical == "X-Idempotency-Key":
			return nil, fmt.Errorf("the header %s would give every message the same key; remove it, and set idempotency.key", canonical)
		case canonical == "Host":
			request.Host = value
		default:
			request.Header.Set(canonical, value)
		}
	}
	return request, nil
}
