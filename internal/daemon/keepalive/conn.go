package keepalive

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"time"
)

// streamPatience is how long a server that has answered may take to read the rest of the body.
const streamPatience = time.Second

var errHeadTooLong = errors.New("the answer's headers are too long")

// conn is a connection, used by one request at a time.
type conn struct {
	net.Conn
	transport *Transport
	limited   io.LimitedReader
	reader    *bufio.Reader

	abort        func()      // closes it, from any goroutine
	quiet        func() bool // reports that the server has neither closed it nor spoken out of turn
	stopWatching func() bool // for the end of the request's context
	streamed     chan error  // for the end of a large body; otherwise nil
	idleSince    time.Time
}

func newConn(t *Transport, socket net.Conn) *conn {
	c := &conn{Conn: socket, transport: t, limited: io.LimitedReader{R: socket}, quiet: prober(socket)}
	c.reader = bufio.NewReaderSize(&c.limited, 2<<10)
	c.abort = func() { _ = socket.Close() }
	return c
}

// stream writes a body in the background. If that fails, the answer or the lack
// of one says why.
func (c *conn) stream(body io.ReadCloser) {
	c.streamed = make(chan error, 1)
	go func() {
		_, err := io.Copy(c.Conn, body)
		_ = body.Close()
		c.streamed <- err
	}()
}

// awaitStream reports whether the whole request has been written.
func (c *conn) awaitStream() bool {
	if c.streamed == nil {
		return true
	}
	_ = c.SetWriteDeadline(time.Now().Add(streamPatience)) // fails only once closed, which ends the write too
	err := <-c.streamed
	c.streamed = nil
	return err == nil && c.SetWriteDeadline(time.Time{}) == nil
}

// answer reads up to the body of the final answer.
func (c *conn) answer(request *http.Request) (*http.Response, error) {
	c.limited.N = c.transport.fallback.MaxResponseHeaderBytes
	for {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil {
			if c.limited.N <= 0 {
				err = errHeadTooLong
			}
			c.release(false)
			return nil, errors.Join(err, request.Context().Err())
		}
		final := response.StatusCode >= http.StatusOK
		if !final && response.StatusCode != http.StatusSwitchingProtocols {
			continue
		}
		c.limited.N = math.MaxInt64
		if response.Body == http.NoBody {
			c.release(final && !response.Close)
		} else {
			response.Body = &body{Reader: response.Body, conn: c, reusable: !response.Close}
		}
		return response, nil
	}
}

// release ends a request's use of the connection.
func (c *conn) release(reusable bool) {
	if written := c.awaitStream(); c.stopWatching() && written && reusable && c.reader.Buffered() == 0 {
		c.transport.putIdle(c)
	} else {
		c.abort()
	}
}

// body gives its connection up at its end. Closing it sooner closes the
// connection, where net/http's own Close would read to an end that may never come.
type body struct {
	io.Reader
	conn     *conn // nil once released
	reusable bool
	err      error
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.conn == nil {
		return 0, b.err
	}
	if n, err = b.Reader.Read(p); err != nil {
		b.end(err)
	}
	return n, err
}

func (b *body) Close() error {
	if b.conn != nil {
		b.end(http.ErrBodyReadAfterClose)
	}
	return nil
}

func (b *body) end(err error) {
	b.conn.release(b.reusable && errors.Is(err, io.EOF))
	b.conn, b.err = nil, err
}
