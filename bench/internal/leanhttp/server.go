package leanhttp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
)

// Serve answers on a new loopback port until ctx ends, and returns its URL.
// It speaks TLS unless secure is nil.
// The handler sees every request as a POST with only the named headers, must
// not keep it, and may call Write at most once.
func Serve(ctx context.Context, secure *tls.Config, handler http.Handler, headers ...string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	scheme := "http://"
	if secure != nil {
		scheme, listener = "https://", tls.NewListener(listener, secure)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serveConn(ctx, conn, handler, headers)
		}
	}()
	return scheme + listener.Addr().String(), nil
}

func serveConn(ctx context.Context, conn net.Conn, handler http.Handler, headers []string) {
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			panic(cause)
		}
	}()

	s, body := newStream(conn), new(bytes.Reader)
	req := &http.Request{Method: http.MethodPost, URL: new(url.URL), Host: conn.LocalAddr().String(), Header: http.Header{}, Body: io.NopCloser(body)}
	if _, secure := conn.(*tls.Conn); secure {
		req.TLS = new(tls.ConnectionState)
	}
	resp := &response{header: http.Header{}}
	keep := func(name, value []byte) {
		for _, wanted := range headers {
			if is(name, wanted) {
				req.Header.Set(wanted, string(value))
			}
		}
	}
	for {
		clear(req.Header)
		clear(resp.header)
		resp.status, resp.body = http.StatusOK, nil
		if err := s.read(keep); err != nil {
			if errors.Is(err, errChunked) {
				resp.status = http.StatusLengthRequired
				_ = resp.send(s) // the connection ends either way
			}
			return
		}
		body.Reset(s.body)
		req.URL.Path, req.ContentLength = string(s.secondWord()), int64(len(s.body))
		handler.ServeHTTP(resp, req)
		if resp.send(s) != nil {
			return
		}
	}
}

type response struct {
	header http.Header
	status int
	body   []byte
}

func (r *response) Header() http.Header    { return r.header }
func (r *response) WriteHeader(status int) { r.status = status }

// Write keeps body, where an ordinary ResponseWriter would copy it.
func (r *response) Write(body []byte) (int, error) {
	r.body = body
	return len(body), nil
}

func (r *response) send(s *stream) error {
	s.head = strconv.AppendInt(append(s.head[:0], "HTTP/1.1 "...), int64(r.status), 10)
	s.head = append(append(append(s.head, ' '), http.StatusText(r.status)...), "\r\n"...)
	for name, values := range r.header {
		if name != "Content-Length" {
			s.head = append(append(append(append(s.head, name...), ": "...), values[0]...), "\r\n"...)
		}
	}
	return s.write(r.body)
}
