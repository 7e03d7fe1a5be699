package sqssim

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

const (
	maxMoveRate    = 500
	maxActiveTasks = 100
	maxListedTasks = 10
	maxTaskAge     = 36 * time.Hour
	stepsPerSecond = 10

	running    = "RUNNING"
	cancelling = "CANCELLING"
	cancelled  = "CANCELLED"
	completed  = "COMPLETED"
	failed     = "FAILED"
)

type taskHandle struct {
	TaskID    string `json:"taskId"`
	SourceARN string `json:"sourceArn"`
}

func parseTaskHandle(text string) (taskHandle, bool) {
	var handle taskHandle
	data, err := base64.StdEncoding.DecodeString(text)
	ok := err == nil && json.Unmarshal(data, &handle) == nil && handle.TaskID != "" && handle.SourceARN != ""
	return handle, ok
}

type moveTask struct {
	id             string
	source         *queue
	request        *wire.Request // the task acts with its starter's rights
	destinationARN string
	rate           *int
	startedAt      instant
	lastSequence   uint64 // the newest message there could be at the start
	toMove         int

	status   string
	reason   string
	stopAt   instant
	steps    int
	moved    int
	reported lagged[int]
	timer    *time.Timer
}

func (t *moveTask) handle() string {
	return base64.StdEncoding.EncodeToString(encode(taskHandle{t.id, t.source.arn}))
}

func (q *queue) activeTask() *moveTask {
	if len(q.tasks) == 0 {
		return nil
	}
	return q.service.tasks[q.tasks[0].id]
}

func (s *Service) startMoveTask(in *input) (any, *wire.Error) {
	source, destination := s.openARN(in.SourceARN), s.openARN(in.DestinationARN)
	switch rate := valueOr(in.MaxNumberOfMessagesPerSecond, maxMoveRate); {
	case source == nil:
		return nil, noSuchResource("SourceArn")
	case !source.isDeadLetterQueue():
		return nil, invalid("Source queue must be configured as a Dead Letter Queue.")
	case in.DestinationARN != "" && destination == nil:
		return nil, noSuchResource("DestinationArn")
	case destination != nil && destination.fifo != source.fifo:
		return nil, invalid("The source queue and destination queue must be of the same queue type.")
	case rate < 1 || rate > maxMoveRate:
		return nil, invalidValue("MaxNumberOfMessagesPerSecond", rate, "Must be between 1 and 500, if provided.")
	case source.activeTask() != nil:
		return nil, invalid("There is already a task running. Only one active task is allowed for a source queue arn at a given time.")
	case len(s.tasks) >= maxActiveTasks:
		return nil, wire.Errorf("RequestThrottled", "An account can have at most 100 active message move tasks.")
	}
	t := &moveTask{
		id:             wire.NewID(s.rand),
		source:         source,
		request:        in.request,
		destinationARN: in.DestinationARN,
		rate:           in.MaxNumberOfMessagesPerSecond,
		startedAt:      s.now,
		lastSequence:   s.sequence,
		toMove:         source.counts.read(s.now)[visible],
		status:         running,
		stopAt:         s.now + maxTaskAge,
		reported:       lagged[int]{lag: s.opts.CountLag},
	}
	t.timer = time.AfterFunc(t.interval(), t.step)
	s.tasks[t.id] = t
	source.tasks = append([]*moveTask{t}, source.tasks[:min(len(source.tasks), maxListedTasks-1)]...)
	return object{"TaskHandle": t.handle()}, nil
}

// pace is the task's rate, and how many steps it takes each second.
func (t *moveTask) pace() (rate, steps int) {
	rate = valueOr(t.rate, maxMoveRate)
	return rate, min(rate, stepsPerSecond)
}

func (t *moveTask) interval() time.Duration {
	_, steps := t.pace()
	return time.Second / time.Duration(steps)
}

func (t *moveTask) step() {
	s := t.source.service
	s.lock()
	defer s.unlock()
	if s.isClosed() || s.tasks[t.id] == nil {
		return
	}
	if s.open(t.source.name) != t.source {
		t.end(failed, errNoQueue.Code)
		return
	}
	rate, steps := t.pace()
	t.steps++
	reason := t.move(t.steps*rate/steps - (t.steps-1)*rate/steps)
	t.reported.record(s.now, t.moved)
	switch {
	case reason != "":
		t.end(failed, reason)
	case t.status == cancelling && s.now >= t.stopAt:
		t.end(cancelled, "")
	case t.status == running && !t.hasWork():
		t.end(completed, "")
	case s.now >= t.stopAt:
		t.end(failed, "TaskTimedOut")
	default:
		t.timer.Reset(t.startedAt + time.Duration(t.steps+1)*t.interval() - s.now)
	}
}

// move moves up to n messages and returns the reason if the task has to fail.
func (t *moveTask) move(n int) (reason string) {
	s := t.source.service
	for ; n > 0 && s.now <= t.stopAt; n-- {
		m := t.source.ready.first()
		if !t.covers(m) {
			break
		}
		arn := t.destinationARN
		if arn == "" {
			if arn = m.sourceARN; arn == "" {
				return "CouldNotDetermineMessageSource"
			}
		}
		destination := s.openARN(arn)
		if destination == nil {
			return errNoQueue.Code
		}
		if refusal := cmp.Or(t.source.mayDecrypt(t.request, m), t.request.Authorize("sqs:SendMessage", arn), destination.mayEncrypt(t.request)); refusal != nil {
			return refusal.Code
		}
		e := envelope{key: destination.key(), id: wire.NewID(s.rand), sender: m.sender, groupID: m.groupID, sentAt: s.now}
		if destination.fifo {
			e.deduplicationID = m.id
		}
		t.source.remove(m)
		destination.accept(m.content, e, destination.delay)
		t.moved++
	}
	return ""
}

func (t *moveTask) covers(m *message) bool {
	return m != nil && (m.sequence <= t.lastSequence || t.source.service.opts.MoveLateArrivals)
}

// hasWork counts the messages that a reader holds, as the task waits for them.
func (t *moveTask) hasWork() bool {
	if t.covers(t.source.ready.first()) {
		return true
	}
	return !t.source.service.opts.MissHeldMessages && slices.ContainsFunc(t.source.hidden, func(held *slot) bool { return t.covers(held.message) })
}

func (t *moveTask) end(status, reason string) {
	t.status, t.reason = status, reason
	t.timer.Stop()
	delete(t.source.service.tasks, t.id)
}

func (s *Service) cancelMoveTask(in *input) (any, *wire.Error) {
	handle, ok := parseTaskHandle(in.TaskHandle)
	if !ok {
		return nil, invalid("Value for parameter TaskHandle is invalid.")
	}
	if s.openARN(handle.SourceARN) == nil {
		return nil, noSuchResource("SourceArn")
	}
	t := s.tasks[handle.TaskID]
	if t == nil || t.status != running {
		return nil, notFound("Task does not exist.")
	}
	t.status, t.stopAt = cancelling, s.now+s.opts.CancelLag
	return object{"ApproximateNumberOfMessagesMoved": t.reported.read(s.now)}, nil
}

func (s *Service) listMoveTasks(in *input) (any, *wire.Error) {
	source, limit := s.openARN(in.SourceARN), valueOr(in.MaxResults, 1)
	if source == nil {
		return nil, noSuchResource("SourceArn")
	}
	if limit < 1 || limit > maxListedTasks {
		return nil, invalidValue("MaxResults", limit, "Must be between 1 and 10, if provided.")
	}
	results := []object{}
	for _, t := range source.tasks[:min(limit, len(source.tasks))] {
		results = append(results, t.describe(s.now))
	}
	return object{"Results": results}, nil
}

func (t *moveTask) describe(now instant) object {
	out := object{
		"Status":                            t.status,
		"SourceArn":                         t.source.arn,
		"StartedTimestamp":                  t.startedAt.Milliseconds(),
		"ApproximateNumberOfMessagesMoved":  t.reported.read(now),
		"ApproximateNumberOfMessagesToMove": t.toMove,
	}
	if t.status == running {
		out["TaskHandle"] = t.handle()
	}
	if t.destinationARN != "" {
		out["DestinationArn"] = t.destinationARN
	}
	if t.rate != nil {
		out["MaxNumberOfMessagesPerSecond"] = *t.rate
	}
	if t.reason != "" {
		out["FailureReason"] = t.reason
	}
	return out
}
