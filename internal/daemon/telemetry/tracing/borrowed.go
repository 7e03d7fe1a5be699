package tracing

import (
	"log/slog"

	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

// Borrow returns a tracer on a provider that the program owns and closes, so it must not be closed.
func Borrow(provider trace.TracerProvider, log *slog.Logger) *Tracer {
	return &Tracer{log: log, tracer: provider.Tracer("github.com/sqsward/sqsward", trace.WithSchemaURL(semconv.SchemaURL))}
}
