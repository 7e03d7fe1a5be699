package ops

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/survey"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon/workconfig"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/setup/doctor"
)

// Examine checks each queue against the worker's settings, and hands over its
// report as soon as it is made.
func (o *Ops) Examine(ctx context.Context, h Hooks, each func(doctor.Report)) error {
	o, err := o.findSources(ctx)
	if err != nil {
		return err
	}
	o, asked := o.sources()
	return o.finder.Each(ctx, func(t *target.Queue) error {
		home, err := o.records.site.AWS(ctx)
		if err != nil {
			return err
		}
		subject := subjectOf(t)
		subject.Selector, subject.Store, subject.StoreRegion = h.selector(t), o.records.site.Location, home.Region
		subject.OtherAccount, subject.Explain = t.OtherAccount(ctx), o.explain
		report := doctor.Examine(ctx, t.AWS, subject)
		if row, err := o.healthOf(ctx, t); err == nil {
			report.Findings = append(report.Findings, workFindings(row)...)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if asked.Name != "" && report.DLQ != "" && report.DLQ != asked.Name {
			h.warnf("dead letters of %s go to %s, so doctor checks that queue instead of %s", report.Queue, report.DLQ, asked.Name)
		}
		each(report)
		return nil
	})
}

// workFindings say how the work is going. Doctor has checks of its own for the other states.
func workFindings(row QueueRow) (findings []doctor.Finding) {
	severities := map[State]doctor.Severity{
		Blocked: doctor.Warning, Stuck: doctor.Warning, BreakerOpen: doctor.Warning, Paused: doctor.Note, NoWorker: doctor.Note, Limited: doctor.Note,
	}
	for _, reason := range row.Reasons {
		if severity, ok := severities[reason.State]; ok && (reason.State != NoWorker || row.hadWorkers) {
			findings = append(findings, doctor.Finding{Check: "state", Severity: severity, Summary: "The queue's state is: " + string(reason.State) + ".", Reason: reason.Text})
		}
	}
	return findings
}

func subjectOf(t *target.Queue) doctor.Subject {
	s := t.Settings
	subject := doctor.Subject{
		Queue: t.Address, Timeout: s.Timeout, FIFOBatch: s.FIFOBatch,
		Retry: workconfig.Backoff(s.Retry), Breaker: s.Breaker.Enabled,
	}
	if t.Address.Name == "" {
		subject.Queue, subject.IsDLQ = t.DLQAddress, true
	}
	if s.Idempotency.Key != "" || s.Idempotency.Attribute != "" {
		subject.KeyRetention = s.Idempotency.Retention
	}
	return subject
}

const examiningQueues dlq.Stage = "Examining queues"

// ExamineAll is Examine for the queues that Discover finds. A worker's settings
// and store are checked only for the queues that the configuration names.
func (o *Ops) ExamineAll(ctx context.Context, prefix string, h Hooks) ([]doctor.Report, error) {
	cfg, err := o.AWS(ctx)
	if err != nil {
		return nil, err
	}
	home, err := o.records.site.AWS(ctx)
	if err != nil {
		return nil, err
	}
	cfg = survey.Reading(cfg)
	account, err := o.discover(ctx, cfg, prefix, h)
	if err != nil {
		return nil, err
	}
	reports, configured := make([]doctor.Report, len(account.Queues)), o.cfg.Selected()
	var mu sync.Mutex
	var exams errgroup.Group
	exams.SetLimit(survey.Concurrency)
	done := 0
	for i, row := range account.Queues {
		address := queueinfo.Address{Name: row.Name}
		t := &target.Queue{Ref: row.Ref}
		subject := doctor.Subject{Queue: address, IsDLQ: row.Ref.Queue == "", NoWorker: true}
		found := account.survey.Queues[row.Name].Address
		if n := slices.IndexFunc(configured, func(q config.Queue) bool { return target.AddressOf(q.Queue).Same(found) }); n >= 0 && !subject.IsDLQ {
			t.Settings, t.Address = configured[n], address
			subject = subjectOf(t)
			subject.Store, subject.StoreRegion = o.records.site.Location, home.Region
		}
		subject.Selector, subject.Explain = h.selector(t), o.explain
		exams.Go(func() error {
			if ctx.Err() == nil {
				reports[i] = doctor.Examine(ctx, cfg, subject)
				reports[i].Findings = append(reports[i].Findings, workFindings(row)...)
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			h.progress(examiningQueues, done, len(reports))
			return ctx.Err()
		})
	}
	if err := exams.Wait(); err != nil {
		return nil, err
	}
	return reports, nil
}
