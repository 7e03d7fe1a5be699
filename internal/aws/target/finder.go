// Package target finds the queues that a configuration names, and gives each
// its clients.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/problem"
)

// ErrNoQueue is for work that needs a source queue, where none is named.
var ErrNoQueue = problem.Hintf(problem.NameQueue, "no queue is named")

// Finder finds the queues of one configuration, which it never changes. It is
// safe for concurrent use.
type Finder struct {
	cfg            *config.Config
	fallbackRegion string // applies if no setting names a Region
	loaded         *loaded
	onlyDLQs       bool
}

type loaded struct {
	base       *aws.Config
	mu         sync.Mutex
	byFallback map[string]aws.Config
	caller     caller
}

// NewFinder calls no service. If base is set, it is used in place of the SDK's
// own variables and files.
func NewFinder(cfg *config.Config, base *aws.Config) Finder {
	return Finder{loaded: &loaded{base: base, byFallback: map[string]aws.Config{}}}.For(cfg)
}

// For shares f's credentials with a configuration that names other queues.
func (f Finder) For(cfg *config.Config) Finder {
	f.cfg, f.onlyDLQs = cfg, false
	for _, queue := range cfg.Selected() {
		f.fallbackRegion = cmp.Or(f.fallbackRegion, AddressOf(queue.Queue).Region)
	}
	f.fallbackRegion = cmp.Or(f.fallbackRegion, AddressOf(cfg.DLQ).Region)
	for _, dlq := range cfg.DLQs {
		f.fallbackRegion = cmp.Or(f.fallbackRegion, AddressOf(dlq).Region)
	}
	return f
}

// OnlyDLQs leaves out the source queues. It is for dead-letter queues that were
// discovered, so it is no error if there are none.
func (f Finder) OnlyDLQs() Finder {
	f.onlyDLQs = true
	return f
}

// AWS is loaded on first use. For calls about a queue use the Queue's, which is
// in its own Region.
func (f Finder) AWS(ctx context.Context) (aws.Config, error) {
	f.loaded.mu.Lock()
	defer f.loaded.mu.Unlock()
	if cfg, ok := f.loaded.byFallback[f.fallbackRegion]; ok {
		return cfg.Copy(), nil
	}
	cfg, err := awsenv.Load(ctx, awsenv.Options{
		Region: f.cfg.Region, Profile: f.cfg.Profile, EndpointURL: f.cfg.EndpointURL,
		FallbackRegion: f.fallbackRegion, Base: f.loaded.base,
	})
	if err == nil {
		f.loaded.byFallback[f.fallbackRegion] = cfg
	}
	return cfg.Copy(), err
}

// All gives the queue that is named, or else all that are configured. With only
// a dead-letter queue named, it gives one that has no source.
func (f Finder) All(ctx context.Context) ([]*Queue, error) {
	return f.find(ctx, nil)
}

// Watched is All, and the configured dead-letter queues that have no source.
func (f Finder) Watched(ctx context.Context) ([]*Queue, error) { return f.find(ctx, f.cfg.DLQs) }

func (f Finder) find(ctx context.Context, dlqs []string) ([]*Queue, error) {
	queues := f.cfg.Selected()
	if f.cfg.DLQ != "" && f.cfg.Queue == "" {
		queues, dlqs = nil, []string{f.cfg.DLQ}
	}
	if f.onlyDLQs {
		queues = nil
	} else if len(queues)+len(dlqs) == 0 {
		return nil, ErrNoQueue
	}
	cfg, err := f.AWS(ctx)
	if err != nil {
		return nil, err
	}
	var targets []*Queue
	add := func(queue config.Queue, dlq string) {
		t := &Queue{Settings: queue, Address: AddressOf(queue.Queue), DLQAddress: AddressOf(dlq), AWS: cfg.Copy(), loaded: f.loaded}
		t.Ref = Ref{Queue: queue.Queue, DLQ: dlq}
		t.AWS.Region = cmp.Or(t.Address.Region, t.DLQAddress.Region, cfg.Region)
		t.SQS = sqs.NewFromConfig(t.AWS)
		targets = append(targets, t)
	}
	for _, queue := range queues {
		add(queue, f.cfg.DLQ)
	}
	for _, dlq := range dlqs {
		add(config.Queue{Weight: 1, Worker: f.cfg.Worker}, dlq)
	}
	return targets, nil
}

// One is Watched for work that acts on one queue only.
func (f Finder) One(ctx context.Context) (*Queue, error) {
	targets, err := f.Watched(ctx)
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		return nil, ErrNoQueue
	}
	if len(targets) > 1 {
		var sources, dlqs []string
		for _, t := range targets {
			if t.Address.Name == "" {
				dlqs = append(dlqs, t.Name())
			} else {
				sources = append(sources, t.Name())
			}
		}
		return nil, &problem.Error{
			Kind: problem.Refused, Hint: problem.ChooseQueue, Err: errors.New("several queues are configured"),
			Subject: strings.Join(sources, ", "), DLQ: strings.Join(dlqs, ", "),
		}
	}
	return targets[0], nil
}

// Each calls do for every queue in turn. One's failure does not stop the rest.
func (f Finder) Each(ctx context.Context, do func(*Queue) error) error {
	targets, err := f.Watched(ctx)
	if err != nil {
		return err
	}
	return EachOf(ctx, targets, 1, func(i int) error { return do(targets[i]) })
}

// EachOf is Each for that many queues at once. The failures are in the queues' order.
func EachOf(ctx context.Context, targets []*Queue, atOnce int, do func(i int) error) error {
	failures := make([]error, len(targets))
	var running sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for i, t := range targets {
		slots <- struct{}{}
		if ctx.Err() != nil {
			running.Wait()
			return errors.Join(append(failures, ctx.Err())...)
		}
		running.Go(func() {
			defer func() { <-slots }()
			failures[i] = awsenv.Explain(do(i))
			if failures[i] != nil && len(targets) > 1 {
				failures[i] = fmt.Errorf("%s: %w", t.Name(), failures[i])
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}
