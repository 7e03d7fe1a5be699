package redrive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/store/evidence"
)

const (
	// sampleSize is one receive. Each look adds to a dead letter's receive count.
	sampleSize = 10
	// causesTimeout bounds the search for messages that came back, which are at
	// the far end of the queue.
	causesTimeout = 20 * time.Second
	// deduplicationWindow is how long a FIFO queue remembers a deduplication id.
	deduplicationWindow = 5 * time.Minute
)

// inspect looks at the oldest dead letters, which also shows that the caller
// may read and decrypt them, and corrects the route by where they came from.
func (r *Redrive) inspect(ctx context.Context, route *route) ([]Warning, error) {
	if route.dlq.Redrive != nil {
		return nil, nil // a look could push them on to the next queue
	}
	var unknown, recent, seen int
	var sources []string
	_, err := dlq.Read(ctx, r.client, route.dlq, dlq.Options{}, dlq.Selection{Limit: sampleSize}, func(l dlq.Letter) error {
		seen++
		if route.noteDuplicateRisk(l) {
			recent++
		}
		if l.SourceARN == "" {
			unknown++
		} else if r.cfg.DestinationURL == "" {
			sources = append(sources, l.SourceARN)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if seen > 0 && route.dlq.Depth.Total() == 0 {
		return nil, fmt.Errorf("%s holds messages that SQS has not counted yet, and the guard needs an accurate count; try again in a minute", route.dlq.Name)
	}
	var warnings []Warning
	if recent > 0 {
		warnings = append(warnings, Warning{"duplicates", fmt.Sprintf("%d of the %d dead letters sampled were sent in the last 5 minutes, "+
			"so a FIFO queue may drop the task's copies as duplicates, and they would be lost; wait, or use sqsward dlq replay, "+
			"which gives each a new deduplication id", recent, seen)})
	}
	if err := r.addFormerSources(ctx, route, sources); err != nil || unknown == 0 {
		return warnings, err
	}
	fate := "the move task will fail at the first of them with CouldNotDetermineMessageSource, unless you name a destination"
	if route.named {
		fate = "they go to " + route.destinations[0].Name + " with the rest"
	}
	return append(warnings, Warning{"unknown_source", fmt.Sprintf("%d of the %d dead letters sampled do not record their source queue, probably because they were sent there directly: %s", unknown, seen, fate)}), nil
}

// noteDuplicateRisk reports whether a FIFO destination may still remember a letter.
// AWS replaces a dead letter's deduplication id with its message id, which makes
// a collision rare. With any other id, one is likely.
func (r *route) noteDuplicateRisk(l dlq.Letter) bool {
	recent := r.dlq.FIFO() && time.Since(l.SentAt) < deduplicationWindow
	if recent && l.DeduplicationID != l.ID {
		r.dropsLikely = true
	}
	return recent
}

// addFormerSources sends messages home to queues that no longer use the
// dead-letter queue, and has the guard watch those too.
func (r *Redrive) addFormerSources(ctx context.Context, route *route, arns []string) error {
	for _, arn := range arns {
		if slices.ContainsFunc(route.destinations, func(queue queueinfo.Info) bool { return queue.ARN() == arn }) {
			continue
		}
		var queue queueinfo.Info
		url, err := r.urlOf(ctx, arn)
		if err == nil {
			queue, err = r.read(ctx, url)
		}
		if err != nil {
			return fmt.Errorf("some dead letters came from %s, which cannot be read, so name a destination: %w", arn, err)
		}
		route.destinations, route.named = append(route.destinations, queue), false
	}
	return nil
}

// moveCanary uses our own mover, because a task cannot be stopped at a count.
func (f *follower) moveCanary(ctx context.Context) error {
	scan, err := dlq.Open(ctx, f.client, f.route.dlq, dlq.Options{Store: f.cfg.Store})
	if err != nil {
		return err
	}
	replay := dlq.Replay{Selection: dlq.Selection{Limit: f.cfg.Canary}, Rate: float64(f.cfg.Rate)}
	if f.route.named {
		replay.To = dlq.QueueOf(f.route.destinations[0])
	}
	replayed, err := scan.Replay(ctx, replay)
	f.canary = replayed.Messages
	for _, c := range f.canary {
		if _, marked := f.firstCauses[c.ID]; f.watch != nil && !marked {
			f.watch.Expect(evidence.MarkID(c.CopyID), c.ID)
			f.firstCauses[c.ID] = c.Cause
		}
	}
	f.sample.DLQ = max(0, f.sample.DLQ-len(f.canary)) // in case no other sample follows
	switch err = errors.Join(err, scan.Close(ctx)); {
	case err != nil:
		return fmt.Errorf("move the canary: %w", err)
	case len(replayed.Problems) > 0:
		return fmt.Errorf("the canary could not move message %s: %s", replayed.Problems[0].ID, replayed.Problems[0].Reason)
	case len(f.canary) == 0:
		return fmt.Errorf("the canary found no message in %s: SQS's count may be out of date, or another reader may have the messages in flight; try again in a minute", f.route.dlq.Name)
	}
	return nil
}

// causes names why redriven messages failed. Without the workers' reports, the
// messages of a task can only be found by reading the dead-letter queue, as they have new ids.
func (f *follower) causes(ctx context.Context, cameBack int) []Cause {
	counts := f.reportedCauses()
	switch {
	case f.cfg.Store == nil, len(counts) > 0:
	case f.tasks.first.IsZero():
		var ids []string
		for _, c := range f.canary {
			ids = append(ids, c.CopyID)
		}
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		records, _ := dlq.Records(ctx, f.cfg.Store, ids) // they only add detail
		for _, record := range records {
			if record != nil {
				counts[record.Last().Cause]++
			}
		}
	case cameBack > 0 && !f.observe:
		f.cfg.OnEvent(Event{Kind: EventProgress, Hold: HoldCauses, Progress: f.progress()})
		ctx, cancel := context.WithTimeout(ctx, causesTimeout)
		defer cancel()
		// The verdict stands without causes, and a partial count still names them.
		_, _ = dlq.Read(ctx, f.client, f.route.dlq, dlq.Options{Store: f.cfg.Store}, dlq.Selection{Since: f.began, Limit: cameBack}, func(l dlq.Letter) error {
			if l.Record != nil {
				counts[l.Cause]++
			}
			return nil
		})
	}
	return commonestFirst(counts)
}
