// Package daemon wires a worker process from its configuration: the workers,
// their store, and the notices, telemetry and host services around them.
package daemon

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon/workconfig"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

var errNoHandler = problem.Hintf(problem.SetHandler, "no handler is set")

// Process is what a daemon takes from the program that runs it. All but AWS must be set.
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
}

// Extension starts something that lives as long as the workers. It is called
// once every queue's Config is complete and before its worker is made. Its
// context ends as the drain begins, and an error stops the start.
type Extension func(context.Context, *Daemon) error

// Extensions gives those that the configuration can turn on.
func Extensions() []Extension {
	return []Extension{protectTask, drainOnSpotNotice, startNotifier, serveTelemetry, startCloudWatchMetrics, startTracing}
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
	return d.run(ctx)
}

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

func (d *Daemon) buildQueues(ctx context.Context) error {
	selected := d.cfg.Selected()
	if len(selected) == 0 {
		return target.ErrNoQueue
	}
	for _, queue := range selected {
		if reflect.ValueOf(queue.Handler).IsZero() {
			return d.about(target.AddressOf(queue.Queue).Name, errNoHandler)
		}
	}
	targets, err := d.finder.All(ctx)
	if err != nil {
		return err
	}
	for _, t := range targets {
		builder := workconfig.New(t.Settings.Worker, workconfig.Process{Environ: d.Environ, Stdout: d.CommandStdout, Stderr: d.CommandStderr, AWS: t.AWS})
		d.AtExit(func(context.Context) error { builder.Close(); return nil })
		config, err := builder.Config()
		if err != nil {
			return d.about(t.Name(), problem.Invalid(err))
		}
		config.Logger = d.Log
		d.Queues = append(d.Queues, &Queue{Queue: t, Config: config})
	}
	return nil
}

// sharePool makes several queues divide the top-level concurrency. A queue's
// own is then its most; if only those are set, the largest sizes the pool.
func (d *Daemon) sharePool() {
	if len(d.Queues) == 1 {
		return
	}
	size := d.cfg.Concurrency
	if !d.cfg.IsSet("concurrency") {
		for _, q := range d.Queues {
			size = max(size, q.Config.Concurrency)
		}
	}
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
