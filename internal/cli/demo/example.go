package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/workflow"
)

const exampleSettings = `
concurrency: 24
poll_wait: 1s
shutdown_timeout: 2s
timeout: 20s
retry: {strategy: fixed, base: 1s}
setup: {max_receives: 3}
alarms: {subscribe: [on-call@example.com]}
queues:
  - queue: orders
    idempotency: {key: .order_id}
  - queue: webhooks
  - queue: emails
  - queue: thumbnails
    limits: [{name: image-service, concurrency: 8}]
  - queue: invoices.fifo
`

// Example is the shop on an emulator, with running workers and an incident.
type Example struct {
	shop
	Ops *ops.Ops

	emulator *emulator.Emulator
	dir      string
	stop     context.CancelFunc
	running  sync.WaitGroup
	failure  error // of the workers
}

// StartExample makes the queues and the incident so far, and starts the traffic. It reads
// none of the user's settings, and keeps its files in a temporary folder.
func StartExample(ctx context.Context, version string, warn func(format string, args ...any)) (_ *Example, err error) {
	s := &Example{emulator: emulator.New(emulator.Options{AlarmPeriod: time.Second})}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx)) // the workers outlast a console that is stopping
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.dir, err = os.MkdirTemp("", "sqsward-demo"); err != nil {
		return nil, err
	}
	store := filepath.Join(s.dir, "store.db")
	getenv := func(name string) string { return map[string]string{"XDG_STATE_HOME": s.dir, "USER": "you"}[name] }
	account := s.emulator.AWSConfig()
	open := func(text string) (*config.Config, *ops.Ops, error) {
		cfg, err := config.Load(config.Sources{Env: []string{"SQSWARD_CONFIG_TEXT=" + text, "SQSWARD_STORE_URL=sqlite:" + store, "SQSWARD_RETRY_PATIENCE=0s"}})
		if err != nil {
			return nil, nil, err
		}
		o, err := ops.New(cfg, ops.Process{Getenv: getenv, AWS: &account})
		return cfg, o, err
	}
	cfg, setup, err := open(exampleSettings)
	if err != nil {
		return nil, err
	}
	_, err = setup.Setup(ctx, false, ops.Hooks{})
	if err := errors.Join(err, setup.Close()); err != nil {
		return nil, fmt.Errorf("make the example's queues: %w", err)
	}
	if err := steadyAlarms(ctx, cwclient.New(account)); err != nil {
		return nil, fmt.Errorf("adjust the example's alarms: %w", err)
	}
	// The console also shows a queue that nobody has set up or consumes.
	if _, s.Ops, err = open(exampleSettings + "  - queue: audit-log\n"); err != nil {
		return nil, err
	}
	s.emulator.ConfirmSubscription("on-call@example.com")
	if err := errors.Join(s.emulator.CreateQueue("audit-log", nil), s.seed(ctx, store)); err != nil {
		return nil, err
	}
	handlers, err := s.handlers()
	if err != nil {
		return nil, err
	}
	s.running.Go(func() {
		s.failure = daemon.Run(ctx, cfg, daemon.Process{
			Getenv: getenv, Stdout: io.Discard, CommandStdout: io.Discard, CommandStderr: io.Discard,
			Log: slog.New(slog.DiscardHandler), Warn: warn, Version: version, AWS: &account, Handlers: handlers,
		}, nil)
		if s.failure != nil {
			warn("the example's workers have stopped: %v", s.failure)
		}
	})
	s.running.Go(func() { s.trade(ctx) })
	return s, nil
}

// Close stops the shop and removes its files.
func (s *Example) Close() (err error) {
	s.stop()
	s.running.Wait()
	s.emulator.Close()
	if s.Ops != nil {
		err = s.Ops.Close()
	}
	return errors.Join(s.failure, err, os.RemoveAll(s.dir))
}

func takes(d time.Duration) worker.Handler {
	return func(ctx context.Context, _ *worker.Message) error { return smithytime.SleepWithContext(ctx, d) }
}

// handlers ship an order as a workflow, so that the console has steps to show.
func (s *Example) handlers() (map[string]worker.Handler, error) {
	var steps []workflow.Step[order]
	for _, name := range []string{"validate", "reserve", "tax", "ship"} {
		steps = append(steps, workflow.Step[order]{Name: name, Do: func(ctx context.Context, _ *workflow.Call, o *order) error {
			if outcome := s.ship(*o, 0); outcome.step == name {
				return outcome.err()
			}
			return smithytime.SleepWithContext(ctx, 60*time.Millisecond)
		}})
	}
	orders, err := workflow.New(workflow.Config[order]{Steps: steps})
	return map[string]worker.Handler{
		"orders": func(ctx context.Context, m *worker.Message) error {
			worker.ReportRelease(ctx, s.release())
			return orders(ctx, m)
		},
		"webhooks": takes(200 * time.Millisecond), "emails": takes(400 * time.Millisecond),
		"thumbnails": takes(4 * time.Second), "invoices.fifo": takes(500 * time.Millisecond),
	}, err
}

func (o order) message() emulator.Message {
	return emulator.Message{Body: o.body(), Attributes: map[string]emulator.Attribute{"channel": {Type: "String", Value: "web"}}}
}

// trade sends messages until ctx ends. A send fails only if its queue is gone,
// which the console then shows.
func (s *Example) trade(ctx context.Context) {
	for beat := 0; ctx.Err() == nil; beat++ {
		country := []string{"DE", "FR"}[beat%2]
		if beat%8 == 0 {
			country = []string{"CH", "CH", "NO"}[beat/8%3]
		}
		_, _ = s.emulator.Send("orders", s.newOrder(country).message())
		note := emulator.Message{Body: fmt.Sprintf(`{"customer":%d}`, 4000+beat)}
		_, _ = s.emulator.Send([]string{"emails", "webhooks", "emails"}[beat%3], note)
		if beat%10 == 0 {
			_, _ = s.emulator.Send("invoices.fifo", emulator.Message{Body: note.Body, GroupID: fmt.Sprint("shop-", beat%3), DeduplicationID: fmt.Sprint(beat)})
		}
		if beat%40 == 0 && s.emulator.Stats("audit-log").Total() < 1000 {
			_, _ = s.emulator.Send("audit-log", note)
		}
		if beat%80 < 16 && s.emulator.Stats("thumbnails").Total() < 1000 { // an album at a time
			_, _ = s.emulator.Send("thumbnails", note, note, note)
		}
		_ = smithytime.SleepWithContext(ctx, 400*time.Millisecond) // the loop looks at ctx
	}
}

// steadyAlarms makes the not-empty alarms look back 20 seconds. The example's CloudWatch
// takes a second for a minute, so that alarms fire at once. To it, a reading of two
// seconds would hide the dead letters for two minutes, and clear the alarm.
func steadyAlarms(ctx context.Context, client *cloudwatch.Client) error {
	all, err := cwclient.Alarms(ctx, client)
	if err != nil {
		return err
	}
	for _, a := range all {
		if !strings.HasSuffix(*a.AlarmName, string(alarms.NotEmpty)) {
			continue
		}
		_, err := client.PutMetricAlarm(ctx, &cloudwatch.PutMetricAlarmInput{
			AlarmName: a.AlarmName, AlarmDescription: a.AlarmDescription, AlarmActions: a.AlarmActions, OKActions: a.OKActions,
			Namespace: a.Namespace, MetricName: a.MetricName, Dimensions: a.Dimensions, Statistic: a.Statistic,
			ComparisonOperator: a.ComparisonOperator, Threshold: a.Threshold, TreatMissingData: a.TreatMissingData,
			EvaluationPeriods: a.EvaluationPeriods, Period: new(20 * *a.Period),
		})
		if err != nil {
			return err
		}
	}
	return nil
}
