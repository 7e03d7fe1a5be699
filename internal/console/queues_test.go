package console

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker"
)

// report writes the line of a worker of jobs.
func (r *rig) report(store worker.Store, line board.Line) {
	line.ID, line.Host, line.At = "w1", "worker-1", time.Now()
	writer := board.Writer{Board: board.On(store, target.AddressOf(r.jobs.ARN).KeyPrefix())}
	if err := writer.Write(r.Context(), line); err != nil {
		r.Fatal(err)
	}
	r.watch.refresh(r.Context())
}

// resuming is the form that the queue's page has for that.
func (r *rig) resuming(reason string) url.Values {
	r.Helper()
	_, page := r.open("/queues/jobs", nil)
	seen := regexp.MustCompile(`name="seen" value="([^"]*)"`).FindStringSubmatch(page)
	if seen == nil {
		r.Fatalf("the page offers no resume: %s", page)
	}
	return form("seen", seen[1], "reason", reason)
}

func TestAQueuesStateIsThatOfStatus(t *testing.T) {
	withStore(t, Options{}, func(r *rig, store worker.Store) {
		stuck := board.Stuck{Partition: "acme", Since: time.Now(), Cause: "http-402", Waiting: 3, Advice: "add credit"}
		for _, c := range []struct {
			want   ops.State
			change func()
		}{
			{ops.Unwatched, func() {}},
			{ops.NoWorker, func() { r.jobs.SendN(5) }},
			{ops.BreakerOpen, func() { r.report(store, board.Line{Breaker: "open"}) }},
			{ops.Blocked, func() { r.report(store, board.Line{Stuck: []board.Stuck{stuck}}) }},
			{ops.Unknown, func() {
				r.failAfter("DescribeAlarms", 0, emulator.Fault{Err: emulator.ErrAccessDenied})
				time.Sleep(time.Minute) // for which the alarms are kept
				r.report(store, board.Line{})
			}},
		} {
			c.change()
			time.Sleep(time.Millisecond) // or a count that began before the change would look as new
			r.watch.refresh(r.Context())
			named, _ := r.ops.On(ops.Ref{Queue: "jobs"}).Configured(r.Context())
			status := named.Queues[0]
			if status.State != c.want {
				r.Errorf("status says %s, want %s", status.State, c.want)
			}
			_, overview := r.open("/", nil)
			_, page := r.open("/queues/jobs", nil)
			r.see(overview, ">"+string(c.want)+"<")
			r.see(page, ">"+string(c.want)+"<", status.Reasons[0].Text)
			r.miss(overview+page, ">healthy<")
		}
	})
}

func TestAQueuesPageSaysWhichPartitionsWaitAndWhy(t *testing.T) {
	withStore(t, Options{}, func(r *rig, store worker.Store) {
		limit := board.LimitUse{Name: "each-tenant", Concurrency: 2, Used: 2, Waiting: true}
		r.report(store, board.Line{Waits: []board.Wait{{Reason: board.WaitLimit, Partition: "acme", Count: 40}}, Limits: []board.LimitUse{limit}})
		_, page := r.open("/queues/jobs", nil)
		r.see(page, "<b>acme</b>: 40 messages waiting for a limit", "each-tenant: this queue uses 2 of 2")
	})
}

func TestEachPauseAndResumeIsOneTrueEntry(t *testing.T) {
	as := func(user string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set("X-Forwarded-Email", user) }
	}
	withStore(t, Options{URL: &url.URL{Scheme: "https", Host: "ops.example.com"}}, func(r *rig, store worker.Store) {
		r.report(store, board.Line{}) // it never confirms
		click := func(action string, values url.Values, user string) string {
			return r.send("/queues/jobs/"+action, values, as(user)).Header().Get("Location")
		}
		pause := click("pause", form("reason", "upgrade"), "ann@example.com")
		if again := click("pause", form("reason", "upgrade"), "ann@example.com"); again != pause {
			r.Errorf("a double click led to %s and %s", pause, again)
		}
		_, page := r.open(click("pause", form("for", "15m"), "bo@example.com"), nil)
		r.see(page, "Pause jobs: it did not work")

		_, page = r.open(pause+"/cancel", url.Values{})
		r.see(page, "Paused jobs until it is resumed", "still applies")
		r.miss(page, "cancelled")

		resume := r.resuming("done")
		_, page = r.open(click("resume", resume, "bo@example.com"), nil)
		r.see(page, "Resumed jobs")
		_, page = r.open(click("resume", resume, "ann@example.com"), nil)
		r.miss(page, "Resumed jobs")

		_, page = r.open("/history", nil)
		if strings.Count(page, "ann@example.com via sam@") != 1 || strings.Count(page, "bo@example.com via sam@") != 1 || strings.Count(page, "data-row") != 2 {
			r.Errorf("the history is %s", page)
		}
	})
}

func TestAMoveTaskWithNoGuardIsOnTheOverview(t *testing.T) {
	withRig(t, Options{}, func(r *rig) {
		r.jobs.DeadLetterN(500)
		input := &sqs.StartMessageMoveTaskInput{SourceArn: &r.jobs.DLQ.ARN, MaxNumberOfMessagesPerSecond: new(int32(1))}
		if _, err := sqs.NewFromConfig(r.emu.AWSConfig()).StartMessageMoveTask(r.Context(), input); err != nil {
			r.Fatal(err)
		}
		time.Sleep(10 * time.Second)
		_, overview := r.open("/", nil)
		_, tab := r.open("/queues/jobs/redrive", nil)
		r.see(overview, "move task with no known guard")
		r.see(tab, "A move task is running with no guard", "Cancel the redrive")
	})
}
