package tracing

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
)

// EndpointFromEnv gives the collector that the standard variables name, or "".
func EndpointFromEnv(getenv func(string) string) string {
	if exact := strings.TrimSpace(getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")); exact != "" {
		return exact
	}
	if base := strings.TrimSpace(getenv("OTEL_EXPORTER_OTLP_ENDPOINT")); base != "" {
		return strings.TrimRight(base, "/") + "/v1/traces"
	}
	return ""
}

// collector gives the URL and headers for spans, from the options or else from the standard variables.
func (o Options) collector() (*url.URL, map[string]string, error) {
	source, address := "telemetry.otlp.endpoint", o.Endpoint
	if address == "" {
		source, address = "OTEL_EXPORTER_OTLP_ENDPOINT", EndpointFromEnv(o.Getenv)
		if strings.EqualFold(o.variable("PROTOCOL"), "grpc") {
			return nil, nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL is grpc, but sqsward sends spans only over HTTP: set telemetry.otlp.endpoint to the collector's HTTP port, usually 4318")
		}
	}
	endpoint, err := url.Parse(address)
	switch {
	case address == "":
		return nil, nil, errors.New("tracing is on, but no collector is named: set telemetry.otlp.endpoint or OTEL_EXPORTER_OTLP_ENDPOINT")
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return nil, nil, fmt.Errorf("%s must be an http or https URL, such as http://127.0.0.1:4318", source)
	case endpoint.User != nil || endpoint.RawQuery != "": // the exporter would drop them unannounced
		return nil, nil, fmt.Errorf("%s cannot hold a user, a password or a query: put credentials in telemetry.otlp.headers", source)
	case strings.Trim(endpoint.Path, "/") == "":
		endpoint.Path = "/v1/traces"
	}
	// The SDK would read these itself, but they must be known to be kept out of the log.
	headers := maps.Clone(o.Headers)
	if len(headers) == 0 {
		headers = map[string]string{}
		for pair := range strings.SplitSeq(o.variable("HEADERS"), ",") {
			name, escaped, ok := strings.Cut(pair, "=")
			if value, err := url.PathUnescape(escaped); ok && err == nil {
				headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
			}
		}
	}
	return endpoint, headers, nil
}

func (o Options) variable(name string) string {
	return strings.TrimSpace(cmp.Or(o.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), o.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}
