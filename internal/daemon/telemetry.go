package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/daemon/telemetry"
	"github.com/sqsward/sqsward/internal/daemon/telemetry/health"
	"github.com/sqsward/sqsward/internal/daemon/telemetry/tracing"
	"github.com/sqsward/sqsward/internal/problem"
)

// serveTelemetry takes its port at once, so that a taken one stops the start,
// and answers through the drain.
func serveTelemetry(_ context.Context, d *Daemon) error {
	address := d.cfg.Telemetry.Listen
	if address == "" && d.Registry == nil {
		return nil
	}
	metrics := telemetry.NewPrometheus(d.Statuses)
	for _, q := range d.Queues {
		q.OnEvent(metrics.Watch(q.Name()))
	}
	if d.Registry != nil {
		leave, err := metrics.Join(d.Registry)
		if err != nil {
			return problem.Invalidf("the metrics cannot be added to Registry; if two services share it, give each a label with prometheus.WrapRegistererWith: %w", err)
		}
		d.AtExit(func(context.Context) error { leave(); return nil })
	}
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return &problem.Error{Hint: problem.OtherAddress, Err: fmt.Errorf("telemetry.listen: %w", err)}
	}
	d.AtExit(func(context.Context) error {
		_ = listener.Close() // the server has done so, unless the start failed
		return nil
	})

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	health.Register(mux, d.Statuses)
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(d.Log.Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	d.Alongside(func(running context.Context) {
		context.AfterFunc(running, func() { _ = server.Close() })
		d.Log.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("metrics and health checks are no longer served", "error", err)
		}
	})
	return nil
}

// metricSink is nil if no metrics go to CloudWatch.
func (d *Daemon) metricSink() telemetry.Sink {
	switch settings := d.cfg.Telemetry.CloudWatch; settings.Mode {
	case "emf":
		if slices.ContainsFunc(d.Queues, func(q *Queue) bool { return len(q.Settings.Handler.Command.Args)+len(q.Settings.Handler.Steps) > 0 }) {
			return telemetry.EMF(onFreshLines{d.Stdout}, settings.Namespace)
		}
		return telemetry.EMF(d.Stdout, settings.Namespace)
	case "api":
		return telemetry.API(cwclient.New(d.Queues[0].AWS), settings.Namespace)
	}
	return nil
}

// onFreshLines is for an output that a command shares, and may have left in the middle of a line.
type onFreshLines struct{ io.Writer }

func (w onFreshLines) Write(line []byte) (int, error) {
	n, err := w.Writer.Write(append([]byte("\n"), line...))
	return max(0, n-1), err
}

func startCloudWatchMetrics(draining context.Context, d *Daemon) error {
	settings, sink := d.cfg.Telemetry.CloudWatch, d.metricSink()
	if sink == nil {
		return nil
	}
	metrics := telemetry.NewCloudWatch(sink, d.Statuses)
	for _, q := range d.Queues {
		q.OnEvent(metrics.Watch(q.Name()))
	}
	d.flushLast(draining, func(running context.Context) { metrics.Run(running, settings.Interval, d.Log) }, metrics.Flush)
	return nil
}

func startTracing(draining context.Context, d *Daemon) error {
	if d.TracerProvider != nil {
		tracer := tracing.Borrow(d.TracerProvider, d.Log)
		for _, q := range d.Queues {
			q.WrapHandler(tracer.Wrap)
		}
		return nil
	}
	settings := d.cfg.Telemetry.OTLP
	switch {
	case settings.Endpoint == "" && !settings.Enabled:
		// The variables may be meant for the handler, so they do not turn tracing on.
		if tracing.EndpointFromEnv(d.Getenv) != "" {
			d.Log.Info("tracing is off, though OTEL_EXPORTER_OTLP_ENDPOINT names a collector: set telemetry.otlp.enabled to use it")
		}
		return nil
	case settings.Endpoint == "" && (strings.EqualFold(d.Getenv("OTEL_SDK_DISABLED"), "true") || d.Getenv("OTEL_TRACES_EXPORTER") == "none"):
		d.Log.Info("tracing is turned off by OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER")
		return nil
	}
	tracer, err := tracing.New(draining, tracing.Options{Endpoint: settings.Endpoint, Headers: settings.Headers, Version: d.Version, Getenv: d.Getenv, Log: d.Log})
	if err != nil {
		return problem.Invalid(err)
	}
	for _, q := range d.Queues {
		q.WrapHandler(tracer.Wrap)
	}
	d.flushLast(draining, func(context.Context) {}, tracer.Close)
	d.AtExit(tracer.Close) // in case the start fails; a second call does nothing
	return nil
}

// NewLogger makes the log that the configuration describes.
func NewLogger(w io.Writer, settings config.Log) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(settings.Level)); err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: level}
	if settings.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return slog.New(slog.NewTextHandler(w, options)), nil
}
