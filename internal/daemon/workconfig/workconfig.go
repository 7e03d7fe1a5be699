// Package workconfig turns a queue's settings into a worker.Config.
package workconfig

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/daemon/forward"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

// Process is what handlers take from the process that runs them.
type Process struct {
	Environ        []string
	Stdout, Stderr io.Writer    // for commands; they must be safe for concurrent use
	AWS            aws.Config   // for S3 pointers
	Log            *slog.Logger // may be nil
	// Configure, if set, lets a Go program change what the settings have said.
	Configure func(*worker.Config)
}

// Builder makes the parts of one queue's worker. It calls no service.
type Builder struct {
	settings   config.Worker
	process    Process
	rules      forward.Rules
	forwarders []forward.Forwarder
}

// New takes settings that config has checked.
func New(settings config.Worker, process Process) *Builder {
	return &Builder{settings: settings, process: process, rules: rulesOf(settings.Classify.Rules)}
}

// Config leaves the queue, the store and the pool to the caller.
// Its Handler is nil if the settings name no endpoint, command or steps.
func (b *Builder) Config() (worker.Config, error) {
	s := b.settings
	c := worker.Config{
		Logger:          b.process.Log,
		Release:         failure.CleanRelease(s.Release),
		Concurrency:     s.Concurrency,
		RateLimit:       s.RateLimit,
		MaxBytes:        int(s.MaxBytes),
		Timeout:         s.Timeout,
		ShutdownTimeout: s.ShutdownTimeout,
		PollWait:        s.PollWait,
		UntilEmpty:      s.UntilEmpty,
		AllowNoDLQ:      s.AllowNoDLQ,
		FIFOBatch:       s.FIFOBatch,
		Retry:           Backoff(s.Retry),
		DefaultClass:    worker.Class(s.Classify.Default),
		Breaker:         worker.Breaker{Disabled: !s.Breaker.Enabled, Threshold: s.Breaker.Threshold},
		Throttle:        worker.Throttle{Disabled: !s.Throttle.Enabled},
		Idempotency:     worker.Idempotency{Retention: s.Idempotency.Retention},
		Redact:          secretsOf(s.Handler),
	}
	for _, pattern := range s.Redact {
		c.Redact = append(c.Redact, regexp.MustCompile(pattern))
	}
	handler, err := b.forwarder("handler", s.Handler.Destination)
	if err != nil {
		return worker.Config{}, err
	}
	if handler != nil {
		c.Handler, c.Breaker.Reachable = handler.Handle, handler.Reachable
		c.Breaker.Endpoint = endpointOf(s.Handler.Destination)
	}
	if s.Breaker.HealthURL != "" {
		endpoint, _ := handler.(*forward.HTTP)
		if c.Breaker.Health, err = forward.HealthCheck(s.Breaker.HealthURL, endpoint); err != nil {
			return worker.Config{}, fmt.Errorf("breaker.health_url: %w", err)
		}
	}
	if c.Idempotency.Key, err = idempotencyKey(s.Idempotency); err != nil {
		return worker.Config{}, fmt.Errorf("idempotency.key: %w", err)
	}
	if f, err := fieldAt(s.Partition.Key, s.Partition.Attribute); err != nil {
		return worker.Config{}, fmt.Errorf("partition.key: %w", err)
	} else if f != nil {
		c.Partition = f.partition
	}
	for i, l := range s.Limits {
		c.Limits = append(c.Limits, worker.Limit{Name: l.Name, Rate: l.Rate.Amount, Period: l.Rate.Period, Concurrency: l.Concurrency, PerPartition: l.Per != ""})
		if f, err := fieldAt(l.Cost, l.CostAttribute); err != nil {
			return worker.Config{}, fmt.Errorf("limits[%d].cost: %w", i, err)
		} else if f != nil {
			c.Limits[i].Cost = f.cost
		}
	}
	if len(s.Handler.Steps) > 0 {
		if err := b.addSteps(&c); err != nil {
			return worker.Config{}, err
		}
	}
	if c.Prepare, err = prepare(s.Body, b.rules, b.process.AWS); err != nil {
		return worker.Config{}, err
	}
	if b.process.Configure != nil {
		b.process.Configure(&c)
	}
	lookInside(&c, s.Body)
	if len(b.forwarders) == 0 && len(b.rules) > 0 && c.Handler != nil {
		applyRules(&c, b.rules)
	}
	return c, nil
}

// applyRules puts a Go handler under classify.rules, as forwarders put themselves.
func applyRules(c *worker.Config, rules forward.Rules) {
	handler, classify := c.Handler, c.Classify
	c.Handler = func(ctx context.Context, m *worker.Message) error {
		return rules.Apply(handler(failure.WithRules(ctx, rules.Apply), m))
	}
	// This makes worker.ClassOf agree with the rules.
	c.Classify = func(err error) worker.Class {
		if ruled := rules.Apply(err); ruled != err { //nolint:errorlint // Apply returns err itself unless a rule matches
			if class := ruled.(*failure.Note).Class; class != "" { //nolint:errorlint // and otherwise the rule's note
				return worker.Class(class)
			}
		}
		if classify == nil {
			return ""
		}
		return classify(err)
	}
}

// Backoff reads a patience of zero as none, where worker would take its default.
func Backoff(s config.Retry) worker.Backoff {
	return worker.Backoff{
		Strategy: worker.Strategy(s.Strategy), Base: s.Base, Max: s.Max,
		Patience: cmp.Or(s.Patience, worker.NoPatience), MaxWait: s.MaxWait, NoRenew: !s.Renew,
	}
}

// endpointOf is the same for queues that call the same URL or command. Two paths
// of one server may depend on different things, so they are kept apart.
func endpointOf(to config.Destination) string {
	return fmt.Sprintf("%q %q %q", to.HTTP.Socket, to.HTTP.URL, to.Command.Args)
}

// forwarder reaches a destination under the queue's rules. It is nil for one
// that is left out. Errors name key as the place of the destination's settings.
func (b *Builder) forwarder(key string, to config.Destination) (f forward.Forwarder, err error) {
	switch {
	case to.HTTP.URL != "" || to.HTTP.Socket != "":
		key += ".http"
		f, err = b.endpoint(to.HTTP)
	case len(to.Command.Args) > 0:
		key += ".command"
		f, err = forward.NewCommand(forward.CommandConfig{
			Args: to.Command.Args, Env: to.Command.Env, Rules: b.rules,
			Environ: b.process.Environ, Stdout: b.process.Stdout, Stderr: b.process.Stderr,
		})
	default:
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	b.forwarders = append(b.forwarders, f)
	return f, nil
}

func (b *Builder) endpoint(settings config.HTTP) (*forward.HTTP, error) {
	roots, err := authorities(settings.CAFile)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	return forward.NewHTTP(forward.HTTPConfig{
		URL:           cmp.Or(settings.URL, "http://localhost/"),
		CancelURL:     settings.CancelURL,
		Log:           b.process.Log,
		Socket:        settings.Socket,
		Headers:       settings.Headers,
		RootCAs:       roots,
		PeriodicTasks: settings.PeriodicTasks,
		Connections:   b.settings.Concurrency,
		Rules:         b.rules,
	})
}

// Close frees what the forwarders keep between calls.
func (b *Builder) Close() {
	for _, f := range b.forwarders {
		f.Close()
	}
}

func rulesOf(settings []config.Rule) forward.Rules {
	rules := make(forward.Rules, len(settings))
	for i, s := range settings {
		rules[i] = forward.Rule{Statuses: rangesOf(s.Status), ExitCodes: rangesOf(s.ExitCode), Class: worker.Class(s.Class), Cause: s.Cause, Throttled: s.Throttled}
		if s.Pattern != "" {
			rules[i].Pattern = regexp.MustCompile(s.Pattern)
		}
	}
	return rules
}

func rangesOf(settings []config.Range) (ranges []forward.Range) {
	for _, r := range settings {
		ranges = append(ranges, forward.Range(r))
	}
	return ranges
}
