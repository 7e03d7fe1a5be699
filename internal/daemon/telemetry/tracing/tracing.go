// Package tracing gives each attempt at a message an OpenTelemetry span, which
// continues the sender's trace and is passed on to the handler.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

// maxQueuedSpans is a second of a fast worker. Past it spans are dropped, and no handler waits.
const maxQueuedSpans = 16384

// formerSystemName is what the conventions said before 1.45, and older backends look for.
var formerSystemName = attribute.String("messaging.system", "aws_sqs")

// Options say where spans go. The SDK's OTEL_* variables set the rest.
type Options struct {
	// Endpoint is an OTLP/HTTP URL. Without a path it gets /v1/traces.
	// If it is empty, the standard variables name it.
	Endpoint string
	Headers  map[string]string
	Version  string
	Getenv   func(string) string
	Log      *slog.Logger
}

// Tracer makes spans and exports them in the background.
type Tracer struct {
	provider  *sdktrace.TracerProvider
	tracer    trace.Tracer
	log       *slog.Logger
	unsampled sync.Once
}

// New returns a tracer, which must be closed. It makes no call.
func New(ctx context.Context, opts Options) (*Tracer, error) {
	endpoint, headers, err := opts.collector()
	if err != nil {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(endpoint.String()), otlptracehttp.WithHeaders(headers))
	if err != nil {
		return nil, fmt.Errorf("the OTLP exporter: %w", err)
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("sqsward"), semconv.ServiceVersion(opts.Version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(service),
		sdktrace.WithBatcher(&loggingExporter{SpanExporter: exporter, log: opts.Log, headers: headers}, sdktrace.WithMaxQueueSize(maxQueuedSpans)))
	t := Borrow(provider, opts.Log)
	t.provider = provider
	return t, nil
}

// Borrow returns a tracer on a provider that the program owns and closes, so it must not be closed.
func Borrow(provider trace.TracerProvider, log *slog.Logger) *Tracer {
	return &Tracer{log: log, tracer: provider.Tracer("github.com/sqsward/sqsward", trace.WithSchemaURL(semconv.SchemaURL))}
}

// Close exports the spans that are left, until ctx ends.
func (t *Tracer) Close(ctx context.Context) error {
	if err := t.provider.Shutdown(ctx); err != nil {
		return fmt.Errorf("stopped with spans not exported: %w", err)
	}
	return nil
}

// Wrap puts a span around each call of next.
func (t *Tracer) Wrap(next worker.Handler) worker.Handler {
	return func(ctx context.Context, m *worker.Message) error {
		ctx = withSender(ctx, m)
		sender := trace.SpanContextFromContext(ctx)
		ctx, span := t.start(ctx, m)
		if sender.TraceID().IsValid() && !sender.IsSampled() && !span.SpanContext().IsSampled() {
			t.unsampled.Do(func() {
				t.log.Info("some messages get no span, because their sender did not sample them (such as Lambda without active tracing); "+
					"set OTEL_TRACES_SAMPLER=always_on to trace them anyway", "queue", m.Queue)
			})
		}
		passOn(ctx, m)

		// An error's or a panic's text may quote the message, so a span gets only the cause.
		class, cause := worker.ClassDefect, "panic"
		defer func() { finish(span, class, cause) }()
		err := next(ctx, m)
		class, cause = worker.ClassOf(ctx, err), failure.Tidy(failure.Notes(err).Cause)
		if err == nil || !span.SpanContext().IsSampled() {
			return err
		}
		return &failure.Note{Err: err, TraceID: span.SpanContext().TraceID().String()}
	}
}

func (t *Tracer) start(ctx context.Context, m *worker.Message) (context.Context, trace.Span) {
	return t.tracer.Start(ctx, "process "+m.Queue, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		semconv.MessagingSystemNameAWSSQS, formerSystemName,
		semconv.MessagingOperationTypeProcess, semconv.MessagingOperationName("process"),
		semconv.MessagingDestinationName(m.Queue), semconv.MessagingMessageID(m.ID), semconv.MessagingMessageBodySize(len(m.Body)),
		attribute.Int("sqsward.receive_count", m.ReceiveCount)))
}

// finish stands between the defer and End, which would otherwise record a panic's text.
func finish(span trace.Span, class worker.Class, cause string) {
	defer span.End()
	if class == "" {
		return
	}
	span.SetAttributes(attribute.String("sqsward.class", string(class)))
	if class != worker.ClassDrop {
		cause = cmp.Or(cause, string(class))
		span.SetAttributes(semconv.ErrorTypeKey.String(cause))
		span.SetStatus(codes.Error, cause)
	}
}

// loggingExporter reports trouble in our log, once for each run of failures. The SDK
// would print every failure to standard error in a format of its own.
type loggingExporter struct {
	sdktrace.SpanExporter
	log     *slog.Logger
	headers map[string]string
	failing atomic.Bool
}

func (e *loggingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if wasFailing := e.failing.Swap(err != nil); err != nil && !wasFailing {
		text := err.Error() // it quotes the collector's answer, which may quote a key
		for _, secret := range e.headers {
			for word := range strings.FieldsSeq(secret) {
				text = strings.ReplaceAll(text, word, "[redacted]")
			}
		}
		e.log.Warn("spans are being lost; check the collector and its address", "error", failure.Cap(text, failure.MaxError))
	}
	return nil
}
