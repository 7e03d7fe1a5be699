// Package service runs a Go handler with all that the command `sqsward work`
// runs: the store, rules, envelopes, metrics, health checks, traces,
// notifications, ECS task protection and the Spot watcher. The configuration
// turns each on, with the same keys as for the command.
//
// It links all of those. A program that needs none can use package worker alone.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

// Options is what a program adds to its configuration. Each field may be left out.
type Options struct {
	// Handler serves every queue that is not in Handlers. If it is nil, the
	// configuration's own handler does.
	Handler worker.Handler
	// Handlers serves queues by their names.
	Handlers map[string]worker.Handler
	// Configure is called for each queue once the configuration has filled c, to
	// set what only Go can say, such as an idempotency key's function or OnEvent.
	// A Store that it sets is used in place of store.url, and a Partition sees
	// inside the envelopes of body.unwrap. QueueURL and Share are set afterwards.
	Configure func(queue string, c *worker.Config)

	// Logger replaces the one that log.level and log.format describe, which
	// writes to standard error.
	Logger *slog.Logger
	// Registry gets the workers' metrics for as long as Run runs. If it is also a
	// [prometheus.Gatherer], telemetry.listen serves all that it holds.
	Registry prometheus.Registerer
	// TracerProvider makes the spans, in place of telemetry.otlp. The program closes it.
	TracerProvider trace.TracerProvider
	// AWS is used in place of the SDK's own variables and files. The keys region
	// and endpoint_url still override it.
	AWS *aws.Config
}

// Run works the configured queues until ctx ends, and then drains them as
// [worker.Worker.Run] does. It returns nil after a clean stop. It catches no
// signal: give it a context from [os/signal.NotifyContext].
func Run(ctx context.Context, cfg *config.Config, options Options) error {
	if cfg == nil || cfg.Log.Level == "" {
		return errors.New("service: the configuration must come from config.Load")
	}
	handlers, err := options.handlersFor(cfg)
	if err != nil {
		return err
	}
	configured, err := daemon.NewLogger(os.Stderr, cfg.Log)
	if err != nil {
		return fmt.Errorf("service: log.level: %w", err)
	}
	log := cmp.Or(options.Logger, configured)
	for _, warning := range cfg.Warnings() {
		log.Warn(warning)
	}
	err = daemon.Run(ctx, cfg, daemon.Process{
		Environ: os.Environ(), Getenv: os.Getenv, Stdout: os.Stdout, CommandStdout: os.Stdout, CommandStderr: os.Stderr,
		Log: log, Warn: func(format string, args ...any) { log.Warn(fmt.Sprintf(format, args...)) }, Version: programVersion(),
		AWS: options.AWS, Handlers: handlers, Configure: options.Configure, Registry: options.Registry, TracerProvider: options.TracerProvider,
	}, daemon.Extensions())
	return problem.InKeys(awsenv.Explain(problem.InKeys(err)))
}

func (o Options) handlersFor(cfg *config.Config) (map[string]worker.Handler, error) {
	handlers := map[string]worker.Handler{}
	for _, queue := range slices.Concat(cfg.Queues, cfg.Selected()) {
		handlers[target.AddressOf(queue.Queue).Name] = o.Handler
	}
	if len(handlers) == 0 {
		return nil, problem.InKeys(target.ErrNoQueue)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Handlers)) {
		if _, configured := handlers[name]; !configured && o.Handler != nil {
			// Otherwise a misspelt name would send a queue's messages to the wrong handler.
			return nil, fmt.Errorf("service: Handlers has %q, but the configured queues are %s", name, strings.Join(slices.Sorted(maps.Keys(handlers)), ", "))
		}
	}
	maps.Copy(handlers, o.Handlers)
	return handlers, nil
}

func programVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return ""
}
