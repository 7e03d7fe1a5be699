package telemetry

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sqsward/sqsward/worker"
)

var (
	handlerBuckets = []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200}
	ageBuckets     = []float64{.1, .5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, 4 * 24 * 3600}
	callBuckets    = []float64{.005, .01, .025, .05, .1, .25, 1, 5, 25}

	outcomeKinds  = []worker.EventKind{worker.EventSucceeded, worker.EventFailed, worker.EventDropped, worker.EventDuplicate}
	incidentKinds = []worker.EventKind{
		worker.EventLeaseLost, worker.EventDeleteFailed, worker.EventHandlerStuck, worker.EventUndoFailed, worker.EventStepSkipped, worker.EventBreakerOpened,
		worker.EventPartitionDown, worker.EventStuck, worker.EventBlocked,
	}
)

// Prometheus holds the metrics of every queue, and serves them to a scraper.
type Prometheus struct {
	http.Handler
	registry                                                        *prometheus.Registry // without the Go runtime's metrics, which a program's own may have
	outcomes, failures, refusals, renewals, incidents, calls, steps *prometheus.CounterVec
	handlerTime, age, callTime                                      *prometheus.HistogramVec
}

// NewPrometheus returns metrics whose gauges call statuses at each scrape.
func NewPrometheus(statuses func() []worker.Status) *Prometheus {
	registry, runtime := prometheus.NewRegistry(), prometheus.NewRegistry()
	registry.MustRegister(statusCollector(statuses))
	runtime.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	return &Prometheus{
		Handler:     promhttp.HandlerFor(prometheus.Gatherers{registry, runtime}, promhttp.HandlerOpts{}),
		registry:    registry,
		outcomes:    counter("sqsward_attempts_total", "Attempts at a message, by how they ended.", "queue", "outcome"),
		failures:    counter("sqsward_failures_total", "Failed attempts. Unless the phase is retrying, the message is bound for the dead-letter queue.", "queue", "class", "phase"),
		refusals:    counter("sqsward_refusals_total", "Failures that were refusals, such as HTTP 429, and so used no receive.", "queue"),
		renewals:    counter("sqsward_renewals_total", "Messages replaced by a copy, so that waiting costs them no receive.", "queue"),
		incidents:   counter("sqsward_incidents_total", "Unusual events that may need attention.", "queue", "kind"),
		steps:       counter("sqsward_steps_total", "Calls of a workflow's steps and undos, by how they ended.", "queue", "step", "outcome"),
		calls:       counter("sqsward_sqs_calls_total", "Calls to SQS; the SDK's retries count as one.", "queue", "operation", "result"),
		handlerTime: histogram("sqsward_handler_duration_seconds", "Time that an attempt took.", handlerBuckets, "queue"),
		age:         histogram("sqsward_message_age_seconds", "Time from when a message was sent to the start of an attempt.", ageBuckets, "queue"),
		callTime:    histogram("sqsward_sqs_call_duration_seconds", "Time that a call to SQS took, a long poll's wait included.", callBuckets, "queue", "operation"),
	}
}

// Join adds the metrics to a program's registry. If that can be read, it is what a scraper then gets.
func (p *Prometheus) Join(theirs prometheus.Registerer) (leave func(), err error) {
	if err := theirs.Register(p.registry); err != nil {
		return nil, err
	}
	if all, ok := theirs.(prometheus.Gatherer); ok {
		p.Handler = promhttp.HandlerFor(all, promhttp.HandlerOpts{})
	}
	return func() { theirs.Unregister(p.registry) }, nil
}

// Watch returns the listener for one queue's events. The queue's counters start
// at zero, or increase() would miss the first of each.
func (p *Prometheus) Watch(queue string) func(worker.Event) {
	byKind := map[worker.EventKind]prometheus.Counter{worker.EventRenewed: p.renewals.WithLabelValues(queue)}
	for _, kind := range outcomeKinds {
		byKind[kind] = p.outcomes.WithLabelValues(queue, string(kind))
	}
	for _, kind := range incidentKinds {
		byKind[kind] = p.incidents.WithLabelValues(queue, string(kind))
	}
	for class := range countOfClass {
		for _, phase := range []worker.Phase{worker.PhaseRetrying, worker.PhaseFinal} {
			p.failures.WithLabelValues(queue, string(class), string(phase))
		}
	}
	p.failures.WithLabelValues(queue, string(worker.ClassPermanent), string(worker.PhaseValidation))
	refusals := p.refusals.WithLabelValues(queue)
	handlerTime, ages := p.handlerTime.WithLabelValues(queue), p.age.WithLabelValues(queue)

	return func(e worker.Event) {
		if counter, ok := byKind[e.Kind]; ok {
			counter.Inc()
		}
		if took, age, ok := timing(e); ok {
			handlerTime.Observe(took.Seconds())
			ages.Observe(age.Seconds())
		}
		switch e.Kind {
		case worker.EventFailed:
			p.failures.WithLabelValues(queue, string(e.Class), string(e.Phase)).Inc()
			refusals.Add(oneIf(e.Refused))
		case worker.EventStepDone, worker.EventStepFailed, worker.EventStepSkipped, worker.EventStepUndone:
			p.steps.WithLabelValues(queue, e.Step, strings.TrimPrefix(string(e.Kind), "step_")).Inc()
		case worker.EventCall:
			p.calls.WithLabelValues(queue, e.Operation, "ok").Add(oneIf(e.Error == ""))
			p.calls.WithLabelValues(queue, e.Operation, "error").Add(oneIf(e.Error != ""))
			p.callTime.WithLabelValues(queue, e.Operation).Observe(e.Duration.Seconds())
		}
	}
}

var (
	inFlightGauge = prometheus.NewDesc("sqsward_messages_in_flight", "Messages received and not yet deleted or released.", []string{"queue"}, nil)
	runningGauge  = prometheus.NewDesc("sqsward_handlers_running", "Handlers that are running.", []string{"queue"}, nil)
	readyGauge    = prometheus.NewDesc("sqsward_ready", "1 while the worker is taking messages.", []string{"queue"}, nil)
	limitGauge    = prometheus.NewDesc("sqsward_concurrency_limit", "How many handlers may run at once. Refusals and timeouts lower it.", []string{"queue"}, nil)
	heldGauge     = prometheus.NewDesc("sqsward_messages_held", "Messages held after a refusal, or while a breaker is open.", []string{"queue"}, nil)
	downGauge     = prometheus.NewDesc("sqsward_partitions_down", "Partitions whose breaker is open.", []string{"queue"}, nil)
	stuckGauge    = prometheus.NewDesc("sqsward_stuck_seconds", "How long the queue or a partition has had no success while messages wait; 0 under five minutes.", []string{"queue"}, nil)
	breakerGauge  = prometheus.NewDesc("sqsward_breaker_state", "1 for the state that the circuit breaker is in.", []string{"queue", "state"}, nil)

	usedGauge    = prometheus.NewDesc("sqsward_limit_used", "This worker's use of a shared limit: the cost in its period, going by the last minute, or jobs running.", []string{"queue", "limit"}, nil)
	sizeGauge    = prometheus.NewDesc("sqsward_limit_size", "What a shared limit allows the fleet, or each partition, in the same unit.", []string{"queue", "limit"}, nil)
	waitingGauge = prometheus.NewDesc("sqsward_limit_waiting", "1 while a message waits for a shared limit.", []string{"queue", "limit"}, nil)
)

type statusCollector func() []worker.Status

func (statusCollector) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{inFlightGauge, runningGauge, readyGauge, limitGauge, heldGauge, downGauge, stuckGauge, breakerGauge, usedGauge, sizeGauge, waitingGauge} {
		out <- gauge
	}
}

func (statuses statusCollector) Collect(out chan<- prometheus.Metric) {
	set := func(gauge *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
	}
	for queue, s := range byName(statuses()) {
		set(inFlightGauge, float64(s.InFlight), queue)
		set(runningGauge, float64(s.Running), queue)
		set(limitGauge, float64(s.Limit), queue)
		set(heldGauge, float64(s.Held), queue)
		set(downGauge, float64(s.PartitionsDown), queue)
		set(stuckGauge, s.StuckFor.Seconds(), queue)
		set(readyGauge, oneIf(s.WhyNotReady == ""), queue)
		for _, state := range []worker.BreakerState{worker.BreakerClosed, worker.BreakerOpen, worker.BreakerHalfOpen} {
			set(breakerGauge, oneIf(s.Breaker == state), queue, string(state))
		}
		for _, use := range s.Limits {
			set(usedGauge, use.Used, queue, use.Name)
			set(sizeGauge, use.Rate+float64(use.Concurrency), queue, use.Name)
			set(waitingGauge, oneIf(use.Waiting), queue, use.Name)
		}
	}
}
