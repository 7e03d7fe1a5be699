package tracing

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheStandardVariablesNameTheCollector(t *testing.T) {
	const prefix = "OTEL_EXPORTER_OTLP_"
	for want, env := range map[string]map[string]string{
		"http://127.0.0.1:1/otlp/v1/traces map[]":              {"ENDPOINT": "http://127.0.0.1:1/otlp/"},
		"http://127.0.0.1:2/exact map[Authorization:Basic a=]": {"ENDPOINT": "http://127.0.0.1:1", "TRACES_ENDPOINT": "http://127.0.0.1:2/exact", "HEADERS": "Authorization=Basic%20a="},
		"no collector is named":                                {},
		"must be an http or https URL":                         {"ENDPOINT": "localhost:4318"},
		"usually 4318":                                         {"ENDPOINT": "http://127.0.0.1:4317", "PROTOCOL": "grpc"},
	} {
		endpoint, headers, err := Options{Getenv: func(name string) string { return env[strings.TrimPrefix(name, prefix)] }}.collector()
		if got := fmt.Sprint(endpoint, headers, err); !strings.Contains(got, want) {
			t.Errorf("%v gave %s, want %s", env, got, want)
		}
	}
}

func TestASendersChoiceNotToSampleIsLoggedOnceWithAWayOutThatWorks(t *testing.T) {
	for sampler, want := range map[string]string{"parentbased_always_on": "0 exports, 1 lines", "always_on": "1 exports, 0 lines"} {
		t.Setenv("OTEL_TRACES_SAMPLER", sampler)
		var log strings.Builder
		exports := 0
		traceTo(t, httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { exports++ })), &log, func(tracer *Tracer) {
			for range 2 {
				_ = tracer.Wrap(succeed)(t.Context(), message("", xrayRoot+";Parent="+senderID+";Sampled=0"))
			}
		})
		if got := fmt.Sprintf("%d exports, %d lines", exports, strings.Count(log.String(), "OTEL_TRACES_SAMPLER=always_on")); got != want {
			t.Errorf("%s: %s, want %s", sampler, got, want)
		}
	}
}
