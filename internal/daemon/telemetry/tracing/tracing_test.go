package tracing

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

const (
	traceID     = "5759e988bd862e3fe1be46a994272793"
	senderID    = "53995c3f42cd8ad8"
	traceparent = "00-" + traceID + "-" + senderID + "-01"
	xrayRoot    = "Root=1-5759e988-bd862e3fe1be46a994272793"
)

// exported runs use with a tracer, and gives the spans that a collector decoded.
func exported(t *testing.T, use func(*Tracer)) []*otlp.Span {
	t.Helper()
	var spans []*otlp.Span
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &request); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("X-Key") != "hush" {
			t.Errorf("bad export to %s: %v", r.URL.Path, err)
			return
		}
		spans = append(spans, request.ResourceSpans[0].ScopeSpans[0].Spans...)
	}))
	traceTo(t, server, io.Discard, use)
	return spans
}

func traceTo(t *testing.T, server *httptest.Server, log io.Writer, use func(*Tracer)) {
	t.Helper()
	defer server.Close()
	tracer, err := New(t.Context(), Options{Getenv: os.Getenv, Endpoint: server.URL, Headers: map[string]string{"X-Key": "hush"}, Log: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	use(tracer)
	if err := tracer.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func message(parent, header string) *worker.Message {
	return &worker.Message{ID: "m-1", Queue: "jobs", Body: []byte("body"), ReceiveCount: 2, TraceHeader: header,
		Attributes: map[string]worker.Attribute{"traceparent": {Value: parent}, "tracestate": {Value: "a=b"}, "tenant": {Value: "t"}}}
}

func succeed(context.Context, *worker.Message) error { return nil }

func attributeOf(span *otlp.Span, key string) string {
	for _, pair := range span.Attributes {
		if pair.Key == key {
			return pair.Value.GetStringValue()
		}
	}
	return ""
}

func TestTheSendersTraceIsContinuedIntoTheHandler(t *testing.T) {
	for name, c := range map[string]struct{ parent, header, wantTrace, wantParent, wantState string }{
		"traceparent":     {traceparent, "", traceID, senderID, "a=b"},
		"both":            {traceparent, "Root=1-00000001-bd862e3fe1be46a994272793", traceID, senderID, "a=b"},
		"X-Ray":           {"", xrayRoot + ";Parent=" + senderID + ";Sampled=1;Lineage=a:0", traceID, senderID, ""},
		"X-Ray root only": {"garbage", xrayRoot, traceID, "", ""},
		"neither":         {"garbage", "Root=x;Parent=" + senderID, "", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := message(c.parent, c.header)
			shared := m.Attributes
			span := exported(t, func(tracer *Tracer) { _ = tracer.Wrap(succeed)(t.Context(), m) })[0]
			trace, id := hex.EncodeToString(span.TraceId), hex.EncodeToString(span.SpanId)
			if !strings.HasPrefix(trace, c.wantTrace) || hex.EncodeToString(span.ParentSpanId) != c.wantParent {
				t.Errorf("trace %s, parent %x", trace, span.ParentSpanId)
			}
			if !strings.HasPrefix(m.Attributes["traceparent"].Value, "00-"+trace+"-"+id) || m.Attributes["tracestate"].Value != c.wantState || m.Attributes["tenant"].Value != "t" {
				t.Errorf("the handler got %v", m.Attributes)
			}
			if want := fmt.Sprintf("Root=1-%s-%s;Parent=%s;Sampled=1", trace[:8], trace[8:], id); c.header != "" && m.TraceHeader != want {
				t.Errorf("the handler got %s, want %s", m.TraceHeader, want)
			}
			if shared["traceparent"].Value != c.parent {
				t.Error("the map that later attempts share was changed")
			}
			if span.Name != "process jobs" || span.Kind != otlp.Span_SPAN_KIND_CONSUMER || span.Status.GetCode() != otlp.Status_STATUS_CODE_UNSET ||
				attributeOf(span, "messaging.system") != "aws_sqs" || attributeOf(span, "messaging.message.id") != "m-1" {
				t.Errorf("span: %v", span)
			}
		})
	}
}

func TestASenderThatDidNotSampleGetsNoSpan(t *testing.T) {
	spans := exported(t, func(tracer *Tracer) {
		_ = tracer.Wrap(succeed)(t.Context(), message("00-"+traceID+"-"+senderID+"-00", ""))
		_ = tracer.Wrap(succeed)(t.Context(), message("", xrayRoot+";Parent="+senderID+";Sampled=0"))
	})
	if len(spans) != 0 {
		t.Errorf("spans: %v", spans)
	}
}

func TestAFailureKeepsItsClassAndItsSpanHasOnlyTheCause(t *testing.T) {
	var err error
	var panicked any
	spans := exported(t, func(tracer *Tracer) {
		err = tracer.Wrap(func(context.Context, *worker.Message) error {
			return worker.WithCause(worker.Permanent(errors.New("hush")), "bad-address")
		})(t.Context(), message(traceparent, ""))
		defer func() { panicked = recover() }()
		_ = tracer.Wrap(func(context.Context, *worker.Message) error { panic("hush") })(t.Context(), message("", ""))
	})
	if note := failure.Notes(err); note.TraceID != traceID || note.Class != "permanent" || note.Cause != "bad-address" || panicked != "hush" {
		t.Errorf("note %+v, panic %v", note, panicked)
	}
	for i, cause := range []string{"bad-address", "panic"} {
		if span := spans[i]; span.Status.GetCode() != otlp.Status_STATUS_CODE_ERROR || attributeOf(span, "error.type") != cause || strings.Contains(span.String(), "hush") {
			t.Errorf("span: %v", span)
		}
	}
}

func TestACollectorsRefusalIsLoggedWithoutTheKey(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "bad key "+r.Header.Get("X-Key"), http.StatusUnauthorized)
	}))
	var log strings.Builder
	traceTo(t, server, &log, func(tracer *Tracer) { _ = tracer.Wrap(succeed)(t.Context(), message("", "")) })
	if !strings.Contains(log.String(), "401") || strings.Contains(log.String(), "hush") {
		t.Errorf("log: %s", &log)
	}
}

func TestAnEndpointWithPartsThatWouldNotBeSentIsRefused(t *testing.T) {
	for _, endpoint := range []string{"http://me:hush@127.0.0.1:9", "http://127.0.0.1:9/v1/traces?key=hush"} {
		_, err := New(t.Context(), Options{Getenv: os.Getenv, Endpoint: endpoint})
		if err == nil || !strings.Contains(err.Error(), "telemetry.otlp.headers") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", endpoint, err)
		}
	}
}
