package tracing

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqsward/sqsward/worker"
)

var w3c propagation.TraceContext

// withSender makes the sender's span the parent: the one in the attribute
// traceparent or, failing that, in AWSTraceHeader.
func withSender(ctx context.Context, m *worker.Message) context.Context {
	carrier := propagation.MapCarrier{}
	for _, name := range w3c.Fields() {
		carrier[name] = m.Attributes[name].Value
	}
	if continued := w3c.Extract(ctx, carrier); trace.SpanContextFromContext(continued).IsValid() {
		return continued
	}
	return trace.ContextWithRemoteSpanContext(ctx, parseXRay(m.TraceHeader))
}

// passOn makes ctx's span the parent of whatever the handler traces.
func passOn(ctx context.Context, m *worker.Message) {
	carrier := propagation.MapCarrier{}
	w3c.Inject(ctx, carrier)
	attributes := make(map[string]worker.Attribute, len(m.Attributes)+len(carrier))
	maps.Copy(attributes, m.Attributes) // a later attempt shares the message's own map
	delete(attributes, "tracestate")
	for name, value := range carrier {
		attributes[name] = worker.Attribute{Type: "String", Value: value}
	}
	m.Attributes = attributes
	if m.TraceHeader != "" {
		m.TraceHeader = formatXRay(trace.SpanContextFromContext(ctx))
	}
}

// parseXRay reads Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1.
// With no Parent, as from a load balancer, the span is the trace's first.
func parseXRay(header string) trace.SpanContext {
	sender := trace.SpanContextConfig{TraceFlags: trace.FlagsSampled}
	for field := range strings.SplitSeq(header, ";") {
		// An id that cannot be read is zero, which is the same as none.
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "Root":
			sender.TraceID, _ = trace.TraceIDFromHex(strings.ReplaceAll(strings.TrimPrefix(value, "1-"), "-", ""))
		case "Parent":
			sender.SpanID, _ = trace.SpanIDFromHex(value)
		case "Sampled":
			sender.TraceFlags = sender.TraceFlags.WithSampled(value != "0")
		}
	}
	if !sender.TraceID.IsValid() {
		return trace.SpanContext{}
	}
	return trace.NewSpanContext(sender)
}

func formatXRay(span trace.SpanContext) string {
	id := span.TraceID().String()
	return fmt.Sprintf("Root=1-%s-%s;Parent=%s;Sampled=%d", id[:8], id[8:], span.SpanID(), span.TraceFlags()&trace.FlagsSampled)
}
