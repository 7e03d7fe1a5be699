// Package dlq reads, replays and discards dead letters, each joined with the
// record of why it failed. It runs the code of the `sqsward dlq` commands, and
// so has their guards: nothing is deleted before its copy is accepted or its
// archive synced, and no queue is read during a redrive.
//
// SQS cannot show a message without receiving it, so every call hides the
// queue's messages until it returns. Calls on one [Queue] take turns.
package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/awsenv"
	letters "github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

// ErrIncomplete is in the error of a call that did some of its work but not all,
// as when messages were out of reach. Its other results say what was done.
var ErrIncomplete = errors.New("incomplete")

// Options is what a program adds to its configuration. Each field may be left out.
type Options struct {
	// Queue is the source queue's name, URL or ARN. Empty means the configured one.
	Queue string
	// Store replaces store.url, for workers that were given a store in Go.
	Store worker.Store
	// Logger gets the warnings that the command would print. Nil means slog.Default().
	Logger *slog.Logger
	// AWS is used in place of the SDK's own variables and files.
	AWS *aws.Config
}

// Queue is a source queue's dead letters. It is safe for concurrent use.
type Queue struct {
	ops   *ops.Ops
	hooks ops.Hooks
	urls  ops.URLs
	keyOf func(context.Context, letters.Letter) string
}

// Open finds a queue, and the dead-letter queue in its redrive policy or in the
// key dlq. The Queue must be closed.
func Open(ctx context.Context, cfg *config.Config, options Options) (*Queue, error) {
	if cfg == nil {
		return nil, errors.New("dlq: the configuration must come from config.Load")
	}
	o, err := ops.New(cfg, ops.Process{Getenv: os.Getenv, AWS: options.AWS, Store: options.Store, Explain: explain})
	if err != nil {
		return nil, explain(err)
	}
	if options.Queue != "" && options.Queue != cfg.Queue {
		o = o.On(ops.Ref{Queue: options.Queue})
	}
	log := cmp.Or(options.Logger, slog.Default())
	q := &Queue{ops: o, hooks: ops.Hooks{Warn: func(format string, args ...any) { log.Warn(fmt.Sprintf(format, args...)) }}}
	if q.urls, err = o.URLs(ctx); err == nil {
		q.keyOf, err = o.IdempotencyKeys(ctx, q.hooks)
	}
	if err != nil {
		return nil, errors.Join(explain(err), o.Close())
	}
	return q, nil
}

// SourceURL is empty if the configuration names only a dead-letter queue.
func (q *Queue) SourceURL() string { return q.urls.Source }

// URL is that of the dead-letter queue.
func (q *Queue) URL() string { return q.urls.DLQ }

// Close closes the store that Open found in the configuration.
func (q *Queue) Close() error { return q.ops.Close() }

func explain(err error) error { return problem.InKeys(awsenv.Explain(problem.InKeys(err))) }

func incompletef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrIncomplete, fmt.Sprintf(format, args...))
}
