package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// JobState is where a job is, as far as is known.
type JobState string

// The states of a job.
const (
	JobRunning   JobState = "running"
	JobWaiting   JobState = "waiting"
	JobDone      JobState = "done"
	JobDead      JobState = "in the DLQ"
	JobFailed    JobState = "failed" // for good, but it is not known to be in the DLQ
	JobSentBack  JobState = "sent back"
	JobDiscarded JobState = "discarded"
	JobNotSeen   JobState = "not seen"
)

const (
	// maxJobIDs ends the story of a message that is renewed, or sent round, without end.
	maxJobIDs = 500
	// maxJobName bounds what is typed, and so what a cancel stores.
	maxJobName = 256
)

// JobStory is what is known of one job. It holds no body.
type JobStory struct {
	Queue   string   `json:"queue"`
	State   JobState `json:"state"`
	Summary string   `json:"summary"` // the state in a sentence
	// ID is the latest id by which workers know it, and DLQID the one that it has as a dead letter.
	ID    string `json:"id,omitempty"`
	DLQID string `json:"dlq_id,omitempty"`
	Key   string `json:"key,omitempty"`
	// IDs are all that it has had, through renewals, replays and redrives.
	IDs      []string          `json:"ids"`
	Running  *RunningJob       `json:"running,omitempty"`
	Attempts []failure.Attempt `json:"attempts"` // those that failed, the oldest first
	History  []history.Step    `json:"history"`
	Cancel   *board.Cancel     `json:"cancel,omitempty"` // one that has yet to meet it

	last  *failure.Record // the record with the latest attempt
	done  bool
	byKey bool
}

// Job takes a message's id, any that it has had, or its idempotency key. It receives no message.
func (o *Ops) Job(ctx context.Context, name string, h Hooks) (JobStory, error) {
	name, err := checkJobName(name)
	if err != nil {
		return JobStory{}, err
	}
	w, err := o.readWorkplace(ctx, h)
	if err != nil {
		return JobStory{}, err
	}
	return w.story(ctx, name)
}

func checkJobName(name string) (string, error) {
	if name = strings.TrimSpace(name); name == "" || len(name) > maxJobName {
		return "", problem.Invalidf("a job is named by its message id, or by an idempotency key of up to %d bytes", maxJobName)
	}
	return name, nil
}

func (w workplace) story(ctx context.Context, name string) (JobStory, error) {
	s := JobStory{Queue: w.source.Name, Attempts: []failure.Attempt{}, History: []history.Step{}}
	var err error
	if s.IDs, s.done, err = w.MessagesOf(ctx, name); len(s.IDs) > 0 {
		s.Key, s.byKey = name, true
	} else {
		s.IDs = []string{name}
	}
	s.ID = s.IDs[len(s.IDs)-1]
	cancels, cancelsErr := w.Cancels(ctx)
	if err := errors.Join(err, cancelsErr, w.follow(ctx, &s)); err != nil {
		return s, fmt.Errorf("read what is known of the job from the store: %w", err)
	}
	if s.State, s.Summary = w.whereIs(ctx, &s); s.State == JobNotSeen {
		s.ID, s.IDs = "", []string{}
	}
	for _, c := range cancels {
		if !c.Met && !s.done && (c.Names(name) || slices.ContainsFunc(s.IDs, c.Names)) {
			s.Cancel = &c
		}
	}
	return s, nil
}

// follow gathers the records and the history of every id that the job has had.
func (w workplace) follow(ctx context.Context, s *JobStory) error {
	entries, err := history.List(ctx, w.store, time.Time{})
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e history.Entry) bool { return e.Shards == 0 })
	for next := 0; next < min(len(s.IDs), maxJobIDs); next++ {
		id := s.IDs[next]
		items, err := w.store.Load(ctx, failure.Key(id))
		if err != nil {
			return err
		}
		var record failure.Record
		if item, found := items[failure.Key(id)]; found {
			if record, err = failure.Decode(item.Value); err != nil {
				return err
			}
			s.addRecord(record)
		}
		if record.RenewedAs != "" {
			continue // it never was a dead letter
		}
		steps, err := history.Story(ctx, w.store, entries, id)
		if err != nil {
			return err
		}
		s.addSteps(steps)
	}
	slices.SortStableFunc(s.Attempts, func(a, b failure.Attempt) int { return a.Time.Compare(b.Time) })
	slices.SortStableFunc(s.History, func(a, b history.Step) int { return a.Entry.Started.Compare(b.Entry.Started) })
	return nil
}

func (s *JobStory) addIDs(ids ...string) {
	for _, id := range ids {
		if id != "" && !slices.Contains(s.IDs, id) {
			s.IDs = append(s.IDs, id)
		}
	}
}

func (s *JobStory) addRecord(r failure.Record) {
	s.addIDs(r.FirstID, r.RenewedAs)
	for _, attempt := range r.Attempts {
		if !slices.ContainsFunc(s.Attempts, func(seen failure.Attempt) bool { return seen.LogRef == attempt.LogRef }) {
			s.Attempts = append(s.Attempts, attempt)
		}
	}
	if s.last == nil || s.last.RenewedAs != "" || (r.RenewedAs == "" && !r.Last().Time.Before(s.last.Last().Time)) {
		s.last, s.ID = &r, cmp.Or(r.FirstID, r.MessageID)
	}
}

func (s *JobStory) addSteps(steps []history.Step) {
	for _, step := range steps {
		s.addIDs(step.Message.ID, step.Message.CopyID)
		s.done = s.done || step.Message.Outcome == string(evidence.Succeeded)
		if !slices.ContainsFunc(s.History, func(seen history.Step) bool {
			return seen.Entry.ID == step.Entry.ID && seen.Message.ID == step.Message.ID
		}) {
			s.History = append(s.History, step)
		}
	}
}

// whereIs goes by the firmest evidence first. A worker's line is a few seconds old.
func (w workplace) whereIs(ctx context.Context, s *JobStory) (JobState, string) {
	held := w.heldAs(s.IDs)
	if s.done = s.done || held == board.Done || (s.last != nil && !s.last.DoneAt.Before(s.last.Last().Time)); s.done {
		return JobDone, "It succeeded."
	}
	var moved *history.Step
	if slices.ContainsFunc(s.History, func(step history.Step) bool { return s.last == nil || step.Message.ID == s.last.MessageID }) {
		moved = &s.History[len(s.History)-1]
		s.ID = cmp.Or(moved.Message.CopyID, s.ID)
	}
	running := slices.DeleteFunc(w.running(func(job board.Job) bool { return slices.Contains(s.IDs, job.ID) }), func(job RunningJob) bool {
		return s.last != nil && s.last.Last().Time.After(job.reported)
	})
	failedForGood := moved == nil && s.last != nil && s.last.Last().Phase != failure.PhaseRetrying
	switch {
	case len(running) > 0:
		job := running[0]
		s.Running, s.ID, s.Key = &job, job.ID, cmp.Or(s.Key, job.Key)
		return JobRunning, fmt.Sprintf("It has run for %s on %s, in attempt %d.", termtext.Duration(job.Age()), job.Host, job.Attempt)
	case failedForGood:
		return w.whereIsDead(ctx, s, s.last.MessageID)
	case held != "":
		return JobWaiting, "A worker has it, waiting " + cmp.Or(waitsFor[held], "for "+held) + "."
	case moved != nil && moved.Entry.Kind == history.Import:
		return w.whereIsDead(ctx, s, s.ID)
	case moved != nil && moved.Entry.Kind == history.Discard:
		return JobDiscarded, fmt.Sprintf("It was discarded on %s, into %s.", clockTime(moved.Entry.Started), moved.Entry.File)
	case moved != nil:
		return JobSentBack, fmt.Sprintf("A %s sent it back on %s, and no worker has reported on it since.", moved.Entry.Kind, clockTime(moved.Entry.Started))
	case s.last != nil:
		return JobWaiting, fmt.Sprintf("It last failed on %s (%s), and is due for a retry.", clockTime(s.last.Last().Time), s.last.Last().Cause)
	}
	return JobNotSeen, "No worker reports it, and it has no failure record. It may be in the queue, or have succeeded some time ago."
}

// heldAs is board.Done, a reason for waiting, or empty if no worker says either.
func (w workplace) heldAs(ids []string) (state string) {
	for _, id := range ids {
		digest := board.Digest(id)
		for _, line := range w.fleet.Lines {
			for as, digests := range line.Messages {
				if state != board.Done && (as == board.Done || line.Live(w.fleet.Time)) && slices.Contains(digests, digest) {
					state = as
				}
			}
		}
	}
	return state
}

// whereIsDead goes by the DLQ's count, because looking into it would hide its messages.
func (w workplace) whereIsDead(ctx context.Context, s *JobStory, id string) (JobState, string) {
	text := "It failed for good"
	if s.last != nil {
		text += fmt.Sprintf(" on %s (%s)", clockTime(s.last.Last().Time), s.last.Last().Cause)
	}
	if w.source.Redrive == nil {
		return JobFailed, text + ", and the queue has no DLQ."
	}
	s.DLQID = id
	dlq, err := queueinfo.Find(ctx, w.via.SQS, w.source.Redrive.DLQ)
	if err == nil && dlq.Depth.Total() == 0 {
		return JobFailed, text + ", but " + dlq.Name + " is empty: it is still on its way there, or has expired or been taken out by other means."
	}
	return JobDead, text + ", and no operation in the history has taken it out of " + w.source.Redrive.DLQ.Name + "."
}
