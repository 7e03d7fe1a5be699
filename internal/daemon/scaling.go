package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/daemon/host/ecs"
	"github.com/sqsward/sqsward/internal/daemon/telemetry"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

// reportTimeout keeps a slow report from running into the next.
const reportTimeout = 20 * time.Second

// reportLoad publishes what an ECS service scales on. SQS's own metrics cannot
// say whether more tasks would be of use.
func reportLoad(draining context.Context, d *Daemon) error {
	if d.cfg.ECS.Service == "" {
		return nil
	}
	sink := d.metricSink()
	if sink == nil {
		return problem.Invalidf("ecs.service needs to publish metrics to CloudWatch: set telemetry.cloudwatch.mode to emf or api")
	}
	var concurrency []int
	for _, q := range d.Queues {
		concurrency = append(concurrency, q.Config.Concurrency)
	}
	load := ecs.NewLoad(d.slots(), concurrency)
	for _, q := range d.Queues {
		q.WrapHandler(func(next worker.Handler) worker.Handler { return load.Wrap(q.limits(), next) })
	}
	d.Alongside(func(running context.Context) {
		ctx, cancel := context.WithCancel(running)
		defer cancel()
		defer context.AfterFunc(draining, cancel)() // a task that is stopping no longer counts
		d.keepReporting(ctx, load, sink)
	})
	return nil
}

func (d *Daemon) keepReporting(ctx context.Context, load *ecs.Load, sink telemetry.Sink) {
	samples, reports := time.Tick(time.Second), time.Tick(ecs.LoadInterval)
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-samples:
			load.Sample(d.Statuses())
		case <-reports:
			err := d.report(ctx, load, sink)
			if err != nil && !failing && ctx.Err() == nil {
				d.Log.Warn("this task's load is not fully reported, so the service may not scale as it should", "error", err)
			}
			failing = err != nil
		}
	}
}

// report takes a queue that cannot be read as empty, so that the others still count.
func (d *Daemon) report(ctx context.Context, load *ecs.Load, sink telemetry.Sink) error {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	waiting, failures := make([]int, len(d.Queues)), make([]error, len(d.Queues))
	var reads sync.WaitGroup
	for i, q := range d.Queues {
		reads.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, reportTimeout/2)
			defer cancel()
			info, err := queueinfo.Read(ctx, q.SQS, q.Config.QueueURL)
			waiting[i], failures[i] = info.Depth.Visible, err
		})
	}
	reads.Wait()
	r := load.Report(d.Statuses(), waiting)
	return errors.Join(append(failures, telemetry.PutLoad(ctx, sink, d.cfg.ECS.Service, r.Backlog, r.Busy))...)
}
