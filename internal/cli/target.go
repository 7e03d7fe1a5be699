package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

// awsConfig is loaded on first use. For calls about a queue use its target's,
// which is in the queue's own Region.
func (a *app) awsConfig(ctx context.Context) (aws.Config, error) {
	a.awsMu.Lock()
	defer a.awsMu.Unlock()
	if a.aws == nil {
		options := awsenv.Options{Region: a.cfg.Region, Profile: a.cfg.Profile, EndpointURL: a.cfg.EndpointURL, Base: a.process.AWS}
		for _, queue := range a.cfg.Selected() {
			options.FallbackRegion = cmp.Or(options.FallbackRegion, addressOf(queue.Queue).Region)
		}
		options.FallbackRegion = cmp.Or(options.FallbackRegion, addressOf(a.cfg.DLQ).Region)
		cfg, err := awsenv.Load(ctx, options)
		if err != nil {
			return aws.Config{}, err
		}
		a.aws = &cfg
	}
	return a.aws.Copy(), nil
}

// addressOf parses a queue that config has checked. An unset one gives the zero address.
func addressOf(queue string) queueinfo.Address {
	address, _ := queueinfo.Parse(queue)
	return address
}

// target is a queue to act on, with clients in its Region. Making one calls no service.
type target struct {
	settings config.Queue
	// address is the source queue as given; its Name is empty if only --dlq was.
	address queueinfo.Address
	// dlqAddress is --dlq; its Name is empty unless that was given.
	dlqAddress queueinfo.Address
	aws        aws.Config
	sqs        *sqs.Client

	givenDLQ, where string // for the selectors
}

var errNoQueue = usageErrorf("no queue is named: pass --queue, set SQSWARD_QUEUE, or put queue in sqsward.yaml")

// targets gives the queue that --queue names, or else all that are configured.
// With --dlq and no --queue it gives one target that has no source.
func (a *app) targets(ctx context.Context) ([]*target, error) {
	queues := a.cfg.Selected()
	if a.cfg.DLQ != "" && a.cfg.Queue == "" {
		queues = []config.Queue{{Weight: 1, Worker: a.cfg.Worker}}
	}
	if len(queues) == 0 {
		return nil, errNoQueue
	}
	cfg, err := a.awsConfig(ctx)
	if err != nil {
		return nil, err
	}
	targets := make([]*target, len(queues))
	for i, queue := range queues {
		t := &target{settings: queue, address: addressOf(queue.Queue), dlqAddress: addressOf(a.cfg.DLQ), aws: cfg.Copy()}
		t.givenDLQ, t.where = a.cfg.DLQ, a.whereFlags()
		t.aws.Region = cmp.Or(t.address.Region, t.dlqAddress.Region, cfg.Region)
		t.sqs = sqs.NewFromConfig(t.aws)
		targets[i] = t
	}
	return targets, nil
}

// target is targets for a command that acts on one queue only.
func (a *app) target(ctx context.Context) (*target, error) {
	targets, err := a.targets(ctx)
	if err != nil {
		return nil, err
	}
	if len(targets) > 1 {
		names := make([]string, len(targets))
		for i, t := range targets {
			names[i] = t.name()
		}
		return nil, usageErrorf("several queues are configured: choose one of %s with --queue", strings.Join(names, ", "))
	}
	return targets[0], nil
}

// eachTarget calls do for every target in turn. One's failure does not stop the rest.
func (a *app) eachTarget(ctx context.Context, do func(*target) error) error {
	targets, err := a.targets(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, t := range targets {
		if ctx.Err() != nil {
			return errors.Join(append(failures, ctx.Err())...)
		}
		err := awsenv.Explain(do(t))
		if err != nil && len(targets) > 1 {
			err = fmt.Errorf("%s: %w", t.name(), err)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (t *target) name() string { return cmp.Or(t.address.Name, t.dlqAddress.Name) }

// sourceURL needs no permission to read attributes, and none at all if a URL was given.
func (t *target) sourceURL(ctx context.Context) (string, error) {
	if t.address.Name == "" {
		return "", errNoQueue
	}
	return t.queueURL(ctx, t.settings.Queue)
}

// queueURL resolves a name, URL or ARN in the target's Region.
func (t *target) queueURL(ctx context.Context, queue string) (string, error) {
	address, err := queueinfo.Parse(queue)
	if err != nil {
		return "", usageError(err)
	}
	if strings.Contains(queue, "://") {
		return strings.TrimRight(strings.TrimSpace(queue), "/"), nil
	}
	return queueinfo.URL(ctx, t.sqs, address)
}

// source reads the source queue's attributes, anew at each call.
func (t *target) source(ctx context.Context) (queueinfo.Info, error) {
	queueURL, err := t.sourceURL(ctx)
	if err != nil {
		return queueinfo.Info{}, err
	}
	return queueinfo.Read(ctx, t.sqs, queueURL)
}

// dlq reads the dead-letter queue: the one that --dlq names, or else the one in
// the source's redrive policy.
func (t *target) dlq(ctx context.Context) (queueinfo.Info, error) {
	if t.dlqAddress.Name != "" {
		return queueinfo.Find(ctx, t.sqs, t.dlqAddress)
	}
	source, err := t.source(ctx)
	if err != nil {
		return queueinfo.Info{}, err
	}
	if source.Redrive != nil {
		return queueinfo.Find(ctx, t.sqs, source.Redrive.DLQ)
	}
	// Naming the DLQ with --queue is the commonest way to get here. If the
	// look-up is not allowed, the general advice still holds.
	if sources, _ := queueinfo.Sources(ctx, t.sqs, source.URL); len(sources) > 0 {
		return queueinfo.Info{}, usageErrorf("%s is a dead-letter queue, and --queue means the source: pass --queue %s, or --dlq %[1]s", source.Name, addressOf(sources[0]).Name)
	}
	return queueinfo.Info{}, usageErrorf("queue %s has no dead-letter queue: run sqsward setup %s, or name one with --dlq", source.Name, t.selector())
}
