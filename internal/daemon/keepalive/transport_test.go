package keepalive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func netHTTP() *http.Transport {
	return &http.Transport{DialContext: (&net.Dialer{}).DialContext, MaxResponseHeaderBytes: 8 << 10, DisableCompression: true}
}

func post(ctx context.Context, transport http.RoundTripper, url, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"User-Agent": {"test"}, "X-Aws-Sqsd-Attr-tenant.id": {"é 7"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, answer), err
}

func TestServerSeesWhatNetHTTPWouldSend(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Method, r.Proto, r.Host, r.RequestURI, r.Header, string(body))
	}))
	defer server.Close()
	ours := New(server.Listener.Addr().String(), netHTTP())
	for _, path := range []string{"", "/a b/é?q=1&r=%2F", "/jobs#fragment"} {
		for _, size := range []int{0, 1, smallBody, smallBody + 1} {
			body := strings.Repeat("\r", size)
			want, _ := post(t.Context(), netHTTP(), server.URL+path, body)
			if got, err := post(t.Context(), ours, server.URL+path, body); got != want || err != nil {
				t.Errorf("%q with %d bytes: got %.200q, %v; want %.200q", path, size, got, err, want)
			}
		}
	}
}

// scripted answers each request with the same bytes, and then perhaps hangs up.
func scripted(t *testing.T, answer string, hangUp bool) (address string, dials *atomic.Int64, closed chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	dials, closed = new(atomic.Int64), make(chan struct{}, 10)
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			dials.Add(1)
			go func() {
				defer func() { _ = socket.Close(); closed <- struct{}{} }()
				for reader := bufio.NewReader(socket); ; {
					request, err := http.ReadRequest(reader)
					if err != nil {
						return
					}
					_, _ = io.Copy(io.Discard, request.Body)
					if _, err := io.WriteString(socket, answer); err != nil || hangUp {
						return
					}
				}
			}()
		}
	}()
	return listener.Addr().String(), dials, closed
}

func TestAnswersReadAsNetHTTPReadsThem(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for name, c := range map[string]struct {
		answer string
		hangUp bool
		dials  int64 // for two requests
	}{
		"empty":            {ok + "Content-Length: 0\r\n\r\n", false, 1},
		"no content":       {"HTTP/1.1 204 No Content\r\n\r\n", false, 1},
		"sized":            {"HTTP/1.1 503 Busy\r\nContent-Length: 2\r\n\r\nno", false, 1},
		"chunked":          {ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nTrailer: 1\r\n\r\n", false, 1},
		"early hints":      {"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 422 No\r\nContent-Length: 0\r\n\r\n", false, 1},
		"asks to close":    {ok + "Connection: close\r\nContent-Length: 0\r\n\r\n", false, 2},
		"ends by closing":  {"HTTP/1.0 200 OK\r\n\r\nall of it", true, 2},
		"closes unasked":   {ok + "Content-Length: 0\r\n\r\n", true, 2},
		"says too much":    {ok + "Content-Length: 0\r\n\r\nHTTP/1.1 500 Stray\r\n\r\n", false, 2},
		"cut short":        {ok + "Content-Length: 9\r\n\r\nhalf", true, 2},
		"silent":           {"", true, 2},
		"not HTTP":         {"-ERR unknown command\r\n", true, 2},
		"endless headers":  {ok + strings.Repeat("A: b\r\n", 2000), false, 2},
		"endless 1xx":      {strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 400), false, 2},
		"lengths disagree": {ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", false, 2},
	} {
		t.Run(name, func(t *testing.T) {
			reference, _, _ := scripted(t, c.answer, c.hangUp)
			theirs := netHTTP()
			defer theirs.CloseIdleConnections()
			want, wantErr := post(t.Context(), theirs, "http://"+reference, "body")

			address, dials, closed := scripted(t, c.answer, c.hangUp)
			ours := New(address, netHTTP())
			defer ours.CloseIdleConnections()
			for range 2 {
				if got, err := post(t.Context(), ours, "http://"+address, "body"); got != want || (err == nil) != (wantErr == nil) {
					t.Errorf("got %q, %v; want %q, %v", got, err, want, wantErr)
				}
				if c.hangUp {
					<-closed
				}
			}
			if canProbe && dials.Load() != c.dials {
				t.Errorf("%d connections, want %d", dials.Load(), c.dials)
			}
		})
	}
}

func TestEndOfTheContextHangsUpOnTheServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close() // waits for the handler
	if _, err := post(ctx, New(server.Listener.Addr().String(), netHTTP()), server.URL, "body"); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func TestEachCallerGetsItsOwnAnswerWhileOthersGiveUp(t *testing.T) {
	var seen, cancels sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, again := seen.LoadOrStore(string(body), true); again && len(body) > 0 {
			t.Errorf("%s was sent twice", body)
		}
		if cancel, ok := cancels.Load(string(body)); ok {
			go cancel.(context.CancelFunc)() // races with the answer
		}
		_, _ = w.Write(body)
	}))
	defer server.Close()
	ours := New(server.Listener.Addr().String(), netHTTP())
	defer ours.CloseIdleConnections()
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 100 {
				body, givesUp := fmt.Sprint(caller, "/", i), i%3 == 0
				ctx, cancel := context.WithCancel(t.Context())
				if givesUp {
					cancels.Store(body, cancel)
				}
				if got, err := post(ctx, ours, server.URL, body); got != "200 "+body && (err == nil || !givesUp) {
					t.Errorf("%s got %q, %v", body, got, err)
				}
				cancel()
			}
		})
	}
	callers.Wait()
}

// A server that takes one connection at a time would never answer on a second.
func TestBodiesOfEverySizeShareOneConnection(t *testing.T) {
	address, dials, _ := scripted(t, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", false)
	ours := New(address, netHTTP())
	defer ours.CloseIdleConnections()
	for _, size := range []int{1, 0, 1 << 20, 1, 1 << 20} {
		if got, err := post(t.Context(), ours, "http://"+address, strings.Repeat("x", size)); got != "200 " || err != nil {
			t.Fatalf("%d bytes: got %q, %v", size, got, err)
		}
	}
	if dials.Load() != 1 {
		t.Errorf("%d connections, want 1", dials.Load())
	}
}

// piped returns a transport whose connections have no buffer, each served by serve.
func piped(t *testing.T, serve func(net.Conn, *http.Request)) *Transport {
	if !canProbe {
		t.Skip("every request takes the fallback")
	}
	fallback := netHTTP()
	fallback.IdleConnTimeout = time.Minute
	fallback.DialContext = func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer func() { _ = server.Close() }()
			if request, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
				serve(server, request)
			}
		}()
		return client, nil
	}
	return New("app:80", fallback)
}

func TestAnswerThatComesBeforeALargeBodyIsRead(t *testing.T) {
	const size = 1 << 20
	for name, c := range map[string]struct {
		then func(body io.Reader) int64
		read int64
		took time.Duration
		idle int
	}{
		"hangs up": {then: func(io.Reader) int64 { return 0 }},
		"never reads": {took: streamPatience, then: func(io.Reader) int64 {
			time.Sleep(time.Hour)
			return 0
		}},
		"reads later": {took: streamPatience / 2, read: size, idle: 1, then: func(body io.Reader) int64 {
			time.Sleep(streamPatience / 2)
			n, _ := io.Copy(io.Discard, body)
			return n
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				read, began := make(chan int64, 1), time.Now()
				ours := piped(t, func(socket net.Conn, r *http.Request) {
					_, _ = io.WriteString(socket, "HTTP/1.1 202 Accepted\r\nContent-Length: 2\r\n\r\nok")
					read <- c.then(r.Body)
					if c.idle > 0 {
						_, _ = io.Copy(io.Discard, socket)
					}
				})
				defer ours.CloseIdleConnections()
				got, err := post(t.Context(), ours, "http://app", strings.Repeat("x", size))
				if took := time.Since(began); got != "202 ok" || err != nil || took != c.took || len(ours.idle) != c.idle {
					t.Errorf("got %q, %v after %v, keeping %d connections; want it after %v, keeping %d", got, err, took, len(ours.idle), c.took, c.idle)
				}
				if n := <-read; n != c.read {
					t.Errorf("the server read %d bytes, want %d", n, c.read)
				}
			})
		})
	}
}

func TestIdleConnectionsCloseWithNoFurtherRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idled := make(chan time.Duration, 2)
		ours := piped(t, func(socket net.Conn, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			work, _ := time.ParseDuration(string(body))
			time.Sleep(work)
			_, _ = io.WriteString(socket, "HTTP/1.1 204 No Content\r\n\r\n")
			answered := time.Now()
			_, _ = io.Copy(io.Discard, socket)
			idled <- time.Since(answered)
		})
		for _, work := range []string{"1s", "20s"} {
			go func() { _, _ = post(t.Context(), ours, "http://app", work) }()
		}
		for range 2 {
			if got := <-idled; got != time.Minute {
				t.Errorf("closed after %v, want a minute", got)
			}
		}
	})
}
