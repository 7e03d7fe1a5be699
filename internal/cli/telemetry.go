package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/daemon/telemetry"
	"github.com/sqsward/sqsward/internal/daemon/telemetry/health"
	"github.com/sqsward/sqsward/internal/daemon/telemetry/tracing"
)

// serveTelemetry takes its port at once, so that a taken one stops the start,
// and answers through the drain.
func serveTelemetry(_ context.Context, r *workRun) error {
	address := r.app.cfg.Telemetry.Listen
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("telemetry.listen: %w; choose another address with --listen", err)
	}
	r.atExit(func(context.Context) error {
		_ = listener.Close() // the server has done so, unless the start failed
		return nil
	})

	metrics := telemetry.NewPrometheus(r.statuses)
	for _, q := range r.queues {
		q.onEvent(metrics.Watch(q.name()))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	health.Register(mux, r.statuses)
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(r.app.log.Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	r.alongside(func(running context.Context) {
		context.AfterFunc(running, func() { _ = server.Close() })
		r.app.log.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.app.log.Error("metrics and health checks are no longer served", "error", err)
		}
	})
	return nil
}

func startCloudWatchMetrics(draining context.Context, r *workRun) error {
	settings := r.app.cfg.Telemetry.CloudWatch
	var sink telemetry.Sink
	switch settings.Mode {
	case "emf":
		sink = telemetry.EMF(r.app.stdout, settings.Namespace)
	case "api":
		sink = telemetry.API(cwclient.New(r.queues[0].aws), settings.Namespace)
	default:
		return nil
	}
	metrics := telemetry.NewCloudWatch(sink, r.statuses)
	for _, q := range r.queues {
		q.onEvent(metrics.Watch(q.name()))
	}
	r.flushLast(draining, func(running context.Context) { metrics.Run(running, settings.Interval, r.app.log) }, metrics.Flush)
	return nil
}

func startTracing(draining context.Context, r *workRun) error {
	settings := r.app.cfg.Telemetry.OTLP
	if settings.Endpoint == "" {
		return nil
	}
	tracer, err := tracing.New(draining, tracing.Options{Endpoint: settings.Endpoint, Headers: settings.Headers, Version: version(), Log: r.app.log})
	if err != nil {
		return usageError(err)
	}
	for _, q := range r.queues {
		q.wrapHandler(tracer.Wrap)
	}
	r.flushLast(draining, nil, tracer.Close)
	r.atExit(tracer.Close) // in case the start fails; a second call does nothing
	return nil
}
