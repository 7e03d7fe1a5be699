// Package daemon wires a worker process from its configuration: the workers,
// their store, and the notices, telemetry and host services around them.
package daemon

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

var errNoHandler = problem.Hintf(problem.SetHandler, "no handler is set")

// Process is what a daemon takes from the program that runs it. AWS and
// the fields after it are optional.
type Process struct {
	Environ []string
	Getenv  func(string) string
	// The streams must be safe for concurrent use. Stdout takes metrics in EMF,
	// and the other two what handler commands print.
	Stdout, CommandStdout, CommandStderr io.Writer
	Log                                  *slog.Logger
	Warn                                 func(format string, args ...any)
	Version                              string
	// AWS, if set, is used in place of the SDK's own variables and files.
	AWS *aws.Config

	// These are a Go program's, and service.Options describes them.
	Handlers       map[string]worker.Handler
	Configure      func(queue string, c *worker.Config)
	Registry       prometheus.Registerer
	TracerProvider trace.TracerProvider
}

// Extension starts something that lives as long as the workers. It is called
// once every queue's Config is complete and before its worker is made. Its
// context ends as the drain begins, and an error stops the start.
type Extension func(context.Context, *Daemon) error

// Extensions gives those that the configuration can turn on.
func Extensions() []Extension {
	return []Extension{findReleases, protectTask, reportLoad, drainOnSpotNotice, startNotifier, serveTelemetry, startCloudWatchMetrics, startTracing}
}

// Run works the configured queues until ctx ends, and then drains them.
func Run(ctx context.Context, cfg *config.Config, p Process, extensions []Extension) error {
	ctx, drain := context.WithCancel(ctx)
	defer drain()
	d := &Daemon{Process: p, cfg: cfg, finder: target.NewFinder(cfg, p.AWS), stop: drain}
	defer d.finish(ctx)

	if err := d.configure(ctx, extensions); err != nil {
		if ctx.Err() != nil {
			err = nil // asked to stop before taking any message, which is a clean stop
		}
		return err
	}
	defer runtime.KeepAlive(make([]byte, ballast))
	return d.run(ctx)
}

// ballast is never touched, and only makes the collector wait longer. A busy worker keeps
// little and allocates fast, so it would collect a dozen times a second. A higher GOGC
// would do as well, but with large bodies it costs hundreds of megabytes, not these few.
const ballast = 8 << 20

// configure does all that can fail before any queue's first message is taken.
func (d *Daemon) configure(ctx context.Context, extensions []Extension) error {
	if err := d.cfg.RequireSecrets("handler", "notify", "telemetry"); err != nil {
		return problem.Invalid(err)
	}
	if err := d.buildQueues(ctx); err != nil {
		return err
	}
	for _, q := range d.Queues {
		var err error
		if q.Config.QueueURL, err = q.SourceURL(ctx); err != nil {
			return d.about(q.Name(), err)
		}
	}
	if err := d.openStore(ctx); err != nil {
		return err
	}
	d.sharePool()
	for _, start := range extensions {
		if err := start(ctx, d); err != nil {
			return err
		}
	}
	return d.newWorkers()
}

// slots is how many handlers the process may run. Several queues divide the
// top-level concurrency; if only their own are set, the largest stands for it.
func (d *Daemon) slots() int {
	if len(d.Queues) == 1 {
		return d.Queues[0].Config.Concurrency
	}
	size := d.cfg.Concurrency
	if !d.cfg.IsSet("concurrency") {
		for _, q := range d.Queues {
			size = max(size, q.Config.Concurrency)
		}
	}
	return size
}

// sharePool makes a queue's own concurrency the most that it gets of the slots.
func (d *Daemon) sharePool() {
	if len(d.Queues) == 1 {
		return
	}
	size := d.slots()
	pool := worker.NewPool(size)
	for _, q := range d.Queues {
		q.Config.Concurrency = min(q.Config.Concurrency, size)
		q.Config.Share = worker.Share{Pool: pool, Priority: q.Settings.Priority, Weight: q.Settings.Weight}
	}
}

// about says which queue an error is about, where there is more than one.
func (d *Daemon) about(queue string, err error) error {
	if err == nil || len(d.cfg.Selected()) == 1 {
		return err
	}
	return fmt.Errorf("%s: %w", queue, err)
}
