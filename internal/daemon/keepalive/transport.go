// Package keepalive sends plain-HTTP requests on the caller's goroutine.
//
// net/http gives each connection two goroutines and hands every request and
// answer between them. For a call to a sidecar that is most of the cost.
// Answers are still parsed by net/http.
package keepalive

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// smallBody fits a socket's buffer, so that writing never waits on a server which
// answers without reading. A larger body is written while the answer is awaited.
const smallBody = 32 << 10

// Transport is an http.RoundTripper for one server.
type Transport struct {
	fallback *http.Transport
	address  string

	mu       sync.Mutex
	idle     []*conn // the most recently used last
	sweeping bool    // a call to sweep is due
}

// New returns a transport to address, a host and port. It takes from fallback
// its DialContext, MaxIdleConnsPerHost, IdleConnTimeout and
// MaxResponseHeaderBytes, and leaves it the requests that are not simple.
// Header names and values must be valid, as they are written as they are, and a
// body must be in memory and of the stated length.
func New(address string, fallback *http.Transport) *Transport {
	return &Transport{address: address, fallback: fallback}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !t.simple(request) {
		return t.fallback.RoundTrip(request)
	}
	buffer := buffers.Get().(*[]byte)
	wire, err := encode((*buffer)[:0], request)
	var c *conn
	if err == nil {
		c, err = t.send(request.Context(), wire)
	}
	*buffer = wire
	buffers.Put(buffer)
	if err != nil {
		return nil, err
	}
	if request.ContentLength > smallBody {
		c.stream(request.Body)
	}
	return c.answer(request)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// simple must not depend on the message. An endpoint would then get connections
// from both pools, and a server that takes one at a time would hang on the second.
func (t *Transport) simple(r *http.Request) bool {
	for _, name := range []string{"Connection", "Expect", "Upgrade", "Trailer"} {
		if _, ok := r.Header[name]; ok {
			return false
		}
	}
	return canProbe && t.fallback.Proxy == nil && r.URL.Scheme == "http" && r.Method == http.MethodPost &&
		isPlainHost(cmp.Or(r.Host, r.URL.Host))
}

// isPlainHost rules out the names that need punycode or have an IPv6 zone.
func isPlainHost(host string) bool {
	for i := range len(host) {
		if c := host[i]; c <= ' ' || c > '~' || c == '%' {
			return false
		}
	}
	return true
}

// encode appends the request's head, and its body if that is small.
func encode(wire []byte, r *http.Request) ([]byte, error) {
	wire = append(append(append(wire, "POST "...), r.URL.RequestURI()...), " HTTP/1.1\r\nHost: "...)
	wire = append(append(wire, cmp.Or(r.Host, r.URL.Host)...), "\r\nContent-Length: "...)
	wire = append(strconv.AppendInt(wire, r.ContentLength, 10), "\r\n"...)
	for name, values := range r.Header {
		for _, value := range values {
			wire = append(append(append(append(wire, name...), ": "...), value...), "\r\n"...)
		}
	}
	wire = append(wire, "\r\n"...)
	if r.ContentLength == 0 || r.ContentLength > smallBody {
		return wire, nil
	}
	defer func() { _ = r.Body.Close() }()
	head := len(wire)
	wire = append(wire, make([]byte, r.ContentLength)...)
	_, err := io.ReadFull(r.Body, wire[head:])
	return wire, err
}

// send writes a request, and returns the connection that its answer will come on.
func (t *Transport) send(ctx context.Context, wire []byte) (*conn, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c := t.takeIdle()
		reused := c != nil
		if !reused {
			socket, err := t.fallback.DialContext(ctx, "tcp", t.address)
			if err != nil {
				return nil, err
			}
			c = newConn(t, socket)
		}
		c.stopWatching = context.AfterFunc(ctx, c.abort)
		written, err := c.Write(wire)
		if err == nil {
			return c, nil
		}
		c.release(false)
		// Only what the server cannot have seen is sent again.
		if !reused || written > 0 {
			return nil, errors.Join(err, ctx.Err())
		}
	}
}

func (t *Transport) takeIdle() *conn {
	for {
		t.mu.Lock()
		last := len(t.idle) - 1
		if last < 0 {
			t.mu.Unlock()
			return nil
		}
		c := t.idle[last]
		t.idle = t.idle[:last]
		t.mu.Unlock()
		if c.quiet() {
			return c
		}
		c.abort()
	}
}

func (t *Transport) putIdle(c *conn) {
	c.idleSince = time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = append(t.idle, c)
	if len(t.idle) > max(t.fallback.MaxIdleConnsPerHost, http.DefaultMaxIdleConnsPerHost) {
		t.closeOldest()
	}
	if timeout := t.fallback.IdleConnTimeout; timeout > 0 && !t.sweeping {
		t.sweeping = true
		time.AfterFunc(timeout, t.sweep)
	}
}

// sweep closes the connections that have been idle too long, each of which may
// be keeping one of the server's threads.
func (t *Transport) sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.idle) > 0 {
		if left := t.fallback.IdleConnTimeout - time.Since(t.idle[0].idleSince); left > 0 {
			time.AfterFunc(left, t.sweep)
			return
		}
		t.closeOldest()
	}
	t.sweeping = false
}

func (t *Transport) closeOldest() {
	t.idle[0].abort()
	t.idle = t.idle[1:]
}

// CloseIdleConnections closes them, the fallback's too.
func (t *Transport) CloseIdleConnections() {
	t.fallback.CloseIdleConnections()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.idle {
		c.abort()
	}
	t.idle = nil
}
