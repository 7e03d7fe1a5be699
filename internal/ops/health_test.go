package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
)

// watchedQueue is the queue jobs, with a DLQ, an alarm on that, and a store.
type watchedQueue struct {
	*emulatortest.Queue
	t     *testing.T
	emu   *emulatortest.Env
	store worker.Store
	aws   aws.Config
}

func withWatchedQueue(t *testing.T, test func(*watchedQueue)) {
	synctest.Test(t, func(t *testing.T) {
		emu := emulatortest.Start(t, emulator.Options{})
		q := &watchedQueue{emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3}), t, emu, memory.New(), emu.AWSConfig()}
		q.alarm("made-by-hand", "arn:aws:sns:us-east-1:"+emulator.Account+":oncall")
		test(q)
	})
}

func (q *watchedQueue) must(_ any, err error) {
	q.t.Helper()
	if err != nil {
		q.t.Fatal(err)
	}
}

func (q *watchedQueue) alarm(name string, actions ...string) {
	alarm := alarms.Recommended(alarms.Config{DLQ: q.DLQ.Name}, emulator.Region)[alarms.NotEmpty]
	alarm.AlarmName, alarm.AlarmActions = &name, actions
	q.must(cloudwatch.NewFromConfig(q.aws).PutMetricAlarm(q.t.Context(), alarm))
}

func (q *watchedQueue) as(user string) *Ops {
	cfg, err := config.Load(config.Sources{Env: []string{"SQSWARD_QUEUE=jobs"}})
	q.must(nil, err)
	o, err := New(cfg, Process{Getenv: func(name string) string { return map[string]string{"USER": user}[name] }, AWS: &q.aws, Store: q.store})
	q.must(nil, err)
	return o
}

func (q *watchedQueue) board() *board.Board { return board.On(q.store, emulator.Account+"/jobs") }

func (q *watchedQueue) write(lines ...board.Line) {
	for i, line := range lines {
		line.ID, line.Host, line.At = fmt.Sprint("w", i), fmt.Sprint("host", i), cmp.Or(line.At, time.Now())
		q.must(nil, (&board.Writer{Board: q.board()}).Write(q.t.Context(), line))
	}
}

type brokenStore struct{ worker.Store }

func (brokenStore) Load(context.Context, ...string) (map[string]worker.Item, error) {
	return nil, errors.New("the disk is gone")
}

func TestEveryReaderGivesAQueueTheSameState(t *testing.T) {
	stuck := func(partition, advice string) board.Line {
		return board.Line{Stuck: []board.Stuck{{Partition: partition, Cause: "http-503", Waiting: 4, Advice: advice}}}
	}
	for name, c := range map[string]struct {
		make   func(*watchedQueue)
		state  State
		reason string
	}{
		"idle":           {func(*watchedQueue) {}, Healthy, ""},
		"at work":        {func(q *watchedQueue) { q.SendN(3); q.write(board.Line{}) }, Healthy, ""},
		"a silent alarm": {func(q *watchedQueue) { q.alarm("made-by-hand") }, Unwatched, "jobs-dlq"},
		"a backlog":      {func(q *watchedQueue) { q.SendN(3) }, NoWorker, "the backlog is 3"},
		"dead workers":   {func(q *watchedQueue) { q.SendN(3); q.write(board.Line{At: time.Now().Add(-time.Minute)}) }, NoWorker, "have stopped"},
		"other consumer": {func(q *watchedQueue) {
			q.SendN(1)
			q.must(q.emu.SQS.ReceiveMessage(q.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.URL}))
		}, Unknown, "does not report"},
		"an open breaker": {func(q *watchedQueue) { q.write(board.Line{Breaker: "open"}, board.Line{}) }, BreakerOpen, "1 of 2 workers"},
		"stuck":           {func(q *watchedQueue) { q.write(stuck("", ""), stuck("", "")) }, Stuck, "(http-503), with 8 messages"},
		"blocked":         {func(q *watchedQueue) { q.write(stuck("", ""), stuck("acme", "add credit")) }, Blocked, "add credit"},
		"limited": {func(q *watchedQueue) {
			q.write(board.Line{Waits: []board.Wait{{Reason: board.WaitLimit, Partition: "a", Count: 2}, {Reason: board.WaitLimit, Count: 3, Until: time.Now()}}})
		}, Limited, "5 messages waiting for a limit, the first until"},
		"paused":         {func(q *watchedQueue) { q.must(q.as("ada").Pause(q.t.Context(), PauseRequest{}, Hooks{})) }, Paused, "by ada@"},
		"a broken store": {func(q *watchedQueue) { q.store = brokenStore{} }, Unknown, "the disk is gone"},
		"alarms denied": {func(q *watchedQueue) {
			q.emu.SetFaults(func(call emulator.Call) emulator.Fault {
				return map[string]emulator.Fault{"DescribeAlarms": {Err: emulator.ErrAccessDenied}}[call.Operation]
			})
		}, Unknown, "the alarms could not be read"},
	} {
		t.Run(name, func(t *testing.T) {
			withWatchedQueue(t, func(q *watchedQueue) {
				c.make(q)
				named, err := q.as("ada").Configured(q.t.Context())
				row := named.Queues[0]
				if err != nil || row.State != c.state || !strings.Contains(fmt.Sprint(row.Reasons), c.reason) {
					q.t.Errorf("got %+v: %v", row.Health, err)
				}
				all, err := q.as("ada").Discover(q.t.Context(), "", Hooks{})
				if q.must(nil, err); !slices.Equal(all.Queues[0].Troubles, row.Troubles) {
					q.t.Errorf("discovery gives %+v", all.Queues[0].Health)
				}
			})
		})
	}
}

func TestAPauseLastsAsLongAsAskedWhateverTheOperatorsClock(t *testing.T) {
	for _, behind := range []time.Duration{-4 * time.Minute, 4 * time.Minute} {
		withWatchedQueue(t, func(q *watchedQueue) {
			theirs, direct := time.Now().Add(behind), q.aws.HTTPClient
			q.aws.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
				response, err := direct.Do(r)
				if err == nil {
					response.Header.Set("Date", time.Now().Add(behind).UTC().Format(http.TimeFormat))
				}
				return response, err
			})
			q.write(board.Line{At: theirs, Paused: true})
			result, err := q.as("ada").Pause(q.t.Context(), PauseRequest{For: 2 * time.Minute}, Hooks{})
			if err != nil || result.Obeyed != 1 || result.Pause.Until.Sub(theirs.Add(2*time.Minute)).Abs() > time.Second {
				q.t.Errorf("when the workers' clock says %v: %+v, %v", theirs, result, err)
			}
		})
	}
}

func TestAPauseSaysWhatHappenedAndIsRecordedOnce(t *testing.T) {
	withWatchedQueue(t, func(q *watchedQueue) {
		q.write(board.Line{}) // which never confirms
		ctx, stopWaiting := context.WithTimeout(q.t.Context(), time.Second)
		defer stopWaiting()
		var clicks [2]PauseResult
		var clicking sync.WaitGroup
		for i := range clicks {
			clicking.Go(func() {
				clicks[i], _ = q.as("ada").Pause(ctx, PauseRequest{For: time.Hour, Seen: new(time.Time)}, Hooks{})
			})
		}
		clicking.Wait()
		if (clicks[0].HistoryID == "") == (clicks[1].HistoryID == "") || clicks[0].Pause == nil || !strings.Contains(clicks[1].Trouble, "still applies") {
			q.t.Errorf("a double click, then Cancel: %+v", clicks)
		}
		if _, err := q.as("bob").Pause(q.t.Context(), PauseRequest{Seen: new(time.Time)}, Hooks{}); !errors.Is(err, board.ErrPauseChanged) {
			q.t.Errorf("a pause from a stale page: %v", err)
		}
		time.AfterFunc(2*time.Second, func() { _, _ = q.as("bob").Resume(q.t.Context(), PauseRequest{}, Hooks{}) })
		if result, err := q.as("ada").Pause(q.t.Context(), PauseRequest{}, Hooks{}); result.Pause != nil || !strings.Contains(result.Trouble, "has resumed jobs") {
			q.t.Errorf("a pause that another ended: %+v, %v", result, err)
		}
	})
}
