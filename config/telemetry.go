package config

import (
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Telemetry holds the settings of metrics, traces and health checks.
type Telemetry struct {
	Listen     string     `key:"listen" help:"Address that serves /metrics, /healthz and /readyz, such as 127.0.0.1:9464. By default no port is opened."`
	CloudWatch CloudWatch `key:"cloudwatch"`
	OTLP       OTLP       `key:"otlp"`
}

// CloudWatch says how the worker's metrics reach CloudWatch.
type CloudWatch struct {
	Mode      string        `key:"mode" default:"off" enum:"off,emf,api" help:"How metrics reach CloudWatch: emf prints them to standard output for CloudWatch Logs; api calls PutMetricData."`
	Namespace string        `key:"namespace" default:"sqsward" help:"Namespace of the metrics."`
	Interval  time.Duration `key:"interval" default:"1m" min:"1s" max:"10m" help:"How often metrics are published."`
}

// OTLP is where traces go.
type OTLP struct {
	Enabled  bool              `key:"enabled" help:"Trace to the collector in OTEL_EXPORTER_OTLP_ENDPOINT. Setting endpoint turns tracing on too."`
	Endpoint string            `key:"endpoint" help:"OTLP/HTTP collector for a span of each message, such as http://127.0.0.1:4318."`
	Headers  map[string]string `key:"headers" secret:"true" help:"Headers for the collector. ${NAME} is read from the environment."`
}

func (t *Telemetry) validate(check checker) {
	_, port, _ := net.SplitHostPort(t.Listen)
	_, err := strconv.ParseUint(port, 10, 16)
	check.failIf(t.Listen != "" && err != nil, "listen", "must be a host and a port, such as 127.0.0.1:9464, or :9464 for every interface")
}

var namespacePattern = regexp.MustCompile(`^[\w./#-][\w./#: -]{0,254}$`)

func (c *CloudWatch) validate(check checker) {
	check.failIf(!namespacePattern.MatchString(c.Namespace) || strings.HasPrefix(c.Namespace, "AWS/"), "namespace",
		"must be up to 255 letters, digits, spaces and . - _ / # :, and not begin with AWS/")
}

func (o *OTLP) validate(check checker) {
	check.url("endpoint", o.Endpoint, "http://127.0.0.1:4318")
	check.failIf(len(o.Headers) > 0 && o.Endpoint == "" && !o.Enabled, "endpoint", "is missing, though headers is set")
	check.headers(o.Headers)
}
