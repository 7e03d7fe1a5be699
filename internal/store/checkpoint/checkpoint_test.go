package checkpoint_test

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

// formatOne is in people's stores, so it must stay readable.
const formatOne = `{"version":1,"status":"stuck","generation":2,"updated_at":"2026-01-02T03:04:05Z",` +
	`"steps":[{"name":"reserve","status":"stuck","undo_failures":3},{"name":"charge","status":"undone","in_doubt":true},{"name":"email","status":"pending","optional":true}],` +
	`"errors":[{"time":"2026-01-02T03:04:05Z","generation":2,"step":"reserve","undo":true,"class":"transient","cause":"http-503","error":"busy"}],"omitted":4,` +
	`"abort":{"time":"2026-01-02T03:04:00Z","generation":2,"step":"charge","class":"permanent","cause":"declined","error":"no","message_id":"m","receives":{"after":1,"through":5}},` +
	`"body_digest":"ab","state":{"id":7}}`

func TestFormatOneSurvivesARoundTrip(t *testing.T) {
	c, err := checkpoint.Decode([]byte(formatOne))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := c.Encode(); err != nil || string(got) != formatOne {
		t.Errorf("encoded as %s, %v", got, err)
	}
}

func TestUnreadableCheckpointSaysWhy(t *testing.T) {
	for stored, want := range map[string]string{
		`{"version":2,"steps":7}`:         "upgrade it",
		`{"version":1,"sta`:               "damaged",
		`null`:                            "damaged",
		`{"version":1,"status":"undone"}`: "no failure to say why",
		`{"version":1,"status":"running","steps":[{"name":"a","status":"paused"}]}`: `step "a" is "paused"`,
	} {
		if _, err := checkpoint.Decode([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %q", stored, err, want)
		}
	}
}

func TestOutstandingNamesWorkThatADiscardWouldStrand(t *testing.T) {
	steps := []checkpoint.Step{
		{Name: "done", Status: checkpoint.StepDone},
		{Name: "undone", Status: checkpoint.StepUndone, InDoubt: true},
		{Name: "refused", Status: checkpoint.StepFailed},
		{Name: "timed-out", Status: checkpoint.StepFailed, InDoubt: true},
		{Name: "crashed", Status: checkpoint.StepStarted},
		{Name: "pending", Status: checkpoint.StepPending},
	}
	for _, test := range []struct {
		checkpoint.Checkpoint
		want []string
	}{
		{checkpoint.Checkpoint{Status: checkpoint.Running, Steps: steps}, []string{"done", "timed-out", "crashed"}},
		{checkpoint.Checkpoint{Status: checkpoint.Undoing, Steps: steps}, []string{"done", "timed-out", "crashed"}},
		{checkpoint.Checkpoint{Status: checkpoint.Done, Steps: steps}, nil},
		{checkpoint.Checkpoint{Status: checkpoint.Undone, Steps: steps}, nil},
		{checkpoint.Checkpoint{Status: checkpoint.Stuck, Steps: append(steps, checkpoint.Step{Name: "stuck", Status: checkpoint.StepStuck})}, []string{"stuck"}},
	} {
		if diff := cmp.Diff(test.want, test.Outstanding()); diff != "" {
			t.Errorf("%s: %s", test.Status, diff)
		}
	}
}

func TestLogKeepsItsFirstAndLatestEntries(t *testing.T) {
	var c checkpoint.Checkpoint
	for i := range 50 {
		c.Log(checkpoint.Entry{Error: strconv.Itoa(i)})
	}
	if len(c.Errors) != 20 || c.Omitted != 30 || c.Errors[0].Error != "0" || c.Errors[1].Error != "31" || c.Errors[19].Error != "49" {
		t.Errorf("omitted %d, kept %v", c.Omitted, c.Errors)
	}
}

func TestLargestCheckpointFitsEveryStore(t *testing.T) {
	name := strings.Repeat("n", checkpoint.MaxStepName)
	entry := checkpoint.Entry{
		Time: time.Now(), Generation: math.MaxInt, Step: name, Undo: true, Class: "transient",
		Cause: strings.Repeat("<", failure.MaxCause), Error: strings.Repeat("<", failure.MaxError),
	}
	c := checkpoint.Checkpoint{
		State: []byte(strconv.Quote(strings.Repeat("s", checkpoint.MaxState-2))),
		Abort: &checkpoint.Abort{Entry: entry, MessageID: strings.Repeat("m", 100)},
	}
	for range checkpoint.MaxSteps {
		c.Steps = append(c.Steps, checkpoint.Step{Name: name, Status: checkpoint.StepStarted, Optional: true, InDoubt: true, UndoFailures: math.MaxInt})
		c.Log(entry)
	}
	if data, err := c.Encode(); err != nil || len(data) > worker.MaxItemSize {
		t.Errorf("%d bytes, %v", len(data), err)
	}
}
