// Package console is the web front end. Like the command line it has no logic of
// its own: it calls the use cases of package ops, and keeps what they give for
// its pages. Pages are plain links and forms, and no GET receives a message.
package console

import (
	"context"
	"embed"
	"errors"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/ops"
)

//go:embed templates assets
var files embed.FS

// Options say what a console shows, and to whom.
type Options struct {
	Ops *ops.Ops
	// Discover shows the queues whose names start with Prefix, in place of the configured ones.
	Discover bool
	Prefix   string
	ReadOnly bool

	// Listen is the address that the console is served on.
	Listen *net.TCPAddr
	// URL, if set, is the address that people use, as behind a proxy.
	URL *url.URL
	// Token lets a browser in. Empty means a random one.
	Token string

	// Selector gives the flags that point any suggested command at a queue. LettersSelector
	// also reaches its dead letters and the store, by flags that only an action's command takes.
	Selector, LettersSelector func(ops.Ref) string
	// Explain words the hints that are about how the program was started.
	Explain func(error) error

	// Interval is the least time between two counts of the queues. Zero means 5 seconds.
	Interval time.Duration
	// CountLag is how stale the server's counts can be. Zero means SQS's minute.
	CountLag time.Duration
	// Fixed, if set, marks an example, and is the switch that deploys its fix.
	Fixed *atomic.Bool
}

// Console is an http.Handler. Its work goes on between requests, until Close.
type Console struct {
	options Options
	ops     *ops.Ops
	door    *door
	handler http.Handler
	pages   map[string]*template.Template

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	mu      sync.Mutex // orders the start of work and Close
	running sync.WaitGroup

	watch      *watch
	snapshots  recent[*snapshot]
	previews   recent[*preview]
	operations recent[*operation]
	checkups   sync.Map // by a queue's key, a *later[checkupResult]
}

// New starts counting the queues.
func New(options Options) *Console {
	c := &Console{options: options, ops: options.Ops, door: newDoor(options)}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.snapshots.limit, c.previews.limit, c.operations.limit = 2*ops.SnapshotSize, ops.SnapshotSize, 200
	c.operations.pinned = (*operation).running
	c.pages, c.watch = c.parsePages(), newWatch(options)
	c.handler = c.protect(c.routes())
	c.running.Go(func() { c.watch.run(c.ctx) })
	return c
}

func (c *Console) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, h handler) { mux.Handle(pattern, c.serve(h)) }
	handle("GET /{$}", c.overview)
	handle("GET /queues", c.overview)
	handle("GET /history", func(r *request) error { return c.history(r, nil) })
	handle("GET /queues/{queue}", onQueue("queue", c.queue))
	handle("GET /queues/{queue}/jobs", onQueue("jobs", c.jobs))
	handle("GET /queues/{queue}/dead-letters", c.onSnapshot(c.causes))
	handle("GET /queues/{queue}/messages", c.onSnapshot(c.messages))
	handle("GET /queues/{queue}/messages/{id}", c.onSnapshot(c.message))
	handle("GET /queues/{queue}/redrive", onDLQ("redrive", c.redrive))
	handle("GET /queues/{queue}/history", onQueue("queue-history", c.history))
	handle("GET /previews/{id}", c.onPreview(c.showPreview))
	handle("GET /operations/{id}", c.onOperation(c.showOperation))
	handle("GET /", func(*request) error { return notFound("There is no such page.") })

	// These change no queue, so a read-only console has them too.
	handle("POST /queues/{queue}/read", onDLQ("dead-letters", c.read))
	handle("POST /queues/{queue}/check", onQueue("queue", c.checkAgain))
	handle("POST /queues/{queue}/turn", c.turnPage)
	handle("POST /queues/{queue}/preview", onDLQ("dead-letters", c.newPreview))
	handle("POST /previews/{id}/download", c.onPreview(c.download))
	handle("POST /operations/{id}/cancel", c.onOperation(c.cancelOperation))

	handle("POST /previews/{id}/revise", c.changing(c.onPreview(c.revisePreview)))
	handle("POST /previews/{id}/confirm", c.changing(c.onPreview(c.confirm)))
	handle("POST /queues/{queue}/undo", c.changing(onDLQ("dead-letters", c.previewUndo)))
	handle("POST /queues/{queue}/jobs/cancel", c.changing(onQueue("jobs", c.previewCancel)))
	handle("POST /queues/{queue}/pause", c.changing(onQueue("queue", c.pause)))
	handle("POST /queues/{queue}/resume", c.changing(onQueue("queue", c.resume)))
	handle("POST /queues/{queue}/heal", c.changing(onDLQ("redrive", c.previewHeal)))
	handle("POST /queues/{queue}/redrive/check", c.changing(onDLQ("redrive", c.checkRedrive)))
	handle("POST /queues/{queue}/redrive/cancel", c.changing(onDLQ("redrive", c.cancelRedrive)))
	if c.options.Fixed != nil {
		handle("POST /fix", c.changing(c.deployFix))
	}
	return mux
}

var errReadOnly = &refusal{http.StatusForbidden, "This console is read-only. Start one without --read-only to change anything."}

func (c *Console) changing(next handler) handler {
	return func(r *request) error {
		if c.options.ReadOnly {
			return errReadOnly
		}
		return next(r)
	}
}

func (c *Console) deployFix(r *request) error {
	c.options.Fixed.Store(r.PostFormValue("fixed") == "true")
	return r.redirect(r.next().String())
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.handler.ServeHTTP(w, r) }

// spawn runs work that Close waits for. It reports false once that has begun.
func (c *Console) spawn(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.running.Go(work)
	return true
}

// Close cancels what is running, and returns once its messages have been released
// and any move task has stopped.
func (c *Console) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.running.Wait()
}

// collectSooner keeps garbage to a third of what the snapshots take. By default Go
// lets it grow as large as they are, which one jq search is enough for.
func collectSooner() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(30)
	return func() { debug.SetGCPercent(before) }
}

// Serve answers on listener until ctx ends, and then closes the
// console. It tells note of each operation that this cuts short.
func (c *Console) Serve(ctx context.Context, listener net.Listener, note func(format string, args ...any)) error {
	defer collectSooner()()
	server := &http.Server{Handler: c, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve reports the outcome
	err := server.Serve(listener)
	unfinished := c.operations.all((*operation).running)
	for _, op := range unfinished {
		note("Cancelling: %s.", op.Title)
	}
	c.Close()
	for _, op := range unfinished {
		if state := op.State(); state.Outcome.Headline != "" {
			note("%s.", state.Outcome.Headline)
		}
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
