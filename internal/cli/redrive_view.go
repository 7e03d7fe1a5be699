package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

// redriveView shows a redrive as text, or with --json as one event a line.
type redriveView struct {
	app    *app
	silent bool // the command's JSON is one document, with no events
	hold   redrive.Hold
	events chan redrive.Event
}

// event prints the fields of each part as one JSON object. A reader that has
// gone away must not stop the guard, so a failed write is passed over.
func (v *redriveView) event(kind string, parts ...any) {
	if !v.app.json {
		return
	}
	fields := map[string]any{"event": kind, "time": time.Now().UTC()}
	for _, part := range parts {
		if encoded, err := json.Marshal(part); err == nil {
			_ = json.Unmarshal(encoded, &fields)
		}
	}
	_ = v.app.printJSONLine(fields)
}

func (v *redriveView) printf(format string, args ...any) {
	if !v.app.json {
		fmt.Fprintf(v.app.stdout, format, args...)
	}
}

func (v *redriveView) showPlan(plan redrive.Plan) {
	v.event("plan", plan, map[string]any{"seconds_needed": plan.TimeNeeded.Seconds(), "dry_run": v.app.dryRun})
	if plan.Depth == 0 && plan.Others > 0 {
		v.printf("%s holds %s, but none is from this queue. To move them all, name it with --dlq.\n", plan.DLQ, deadLetters(plan.Others))
		return
	}
	if plan.Depth == 0 {
		v.printf("%s is empty, so there is nothing to move. SQS can take a minute to count new arrivals.\n", plan.DLQ)
		return
	}
	rate := fmt.Sprintf("%d a second", plan.Rate)
	if plan.MaxRate > plan.Rate {
		rate += fmt.Sprintf(", doubling up to %d while healthy", plan.MaxRate)
	}
	consumer := "which is empty, so it is not known whether a consumer is running"
	depths := fmt.Sprintf("%s waiting and %s being consumed", termtext.Count(plan.Backlog), termtext.Count(plan.InFlight))
	switch {
	case plan.Workers > 0:
		consumer = fmt.Sprintf("with %s, %s", termtext.Plural(plan.Workers, "worker"), depths)
	case plan.Backlog+plan.InFlight > 0:
		consumer = "with " + depths
	}
	v.printf("From    %s, which holds %s\n", plan.DLQ, termtext.Plural(plan.Depth+plan.Others, "message"))
	if plan.Others > 0 {
		v.printf("Only    the %s of this queue; name the DLQ with --dlq to move all\n", termtext.Count(plan.Depth))
	}
	v.printf("To      %s, %s\n", strings.Join(plan.Destinations, ", "), consumer)
	if plan.Canary > 0 {
		v.printf("Canary  %s first, from %s\n", termtext.Plural(plan.Canary, "message"), termtext.Plural(len(plan.Groups), "group"))
	}
	if plan.Replay != "" {
		v.printf("How     by sending copies, because %s\n", termtext.Line(plan.Replay))
	}
	v.printf("Rate    %s\nTime    about %s, if it never has to pause\n", rate, termtext.Duration(max(time.Second, plan.TimeNeeded)))
	for _, warning := range plan.Warnings {
		v.app.warnf("%s%s", warning.Text, warningFlags[warning.Check])
	}
}

// warningFlags names the flag that a warning of the plan is about.
var warningFlags = map[string]string{
	"unknown_source": " (--to QUEUE names a destination)",
	"backlog":        " (--max-backlog sets the limit)",
}

// holdFlags is what a terminal adds to the words of a hold.
var holdFlags = map[redrive.Hold]string{
	redrive.HoldBacklog:  "; --max-backlog sets the limit",
	redrive.HoldSettling: "; Ctrl-C only ends the wait",
}

func briefly(hold redrive.Hold) string {
	brief, _, _ := strings.Cut(ops.DescribeHold(hold), ",")
	return brief
}

// follow shows the events of run from another goroutine, so that a pager or a
// stalled terminal cannot hold the guard up while its task moves on.
func (v *redriveView) follow(ctx context.Context, run func(context.Context) (redrive.Result, error)) (redrive.Result, error) {
	v.events = make(chan redrive.Event, 1024)
	var showing sync.WaitGroup
	showing.Go(func() {
		for e := range v.events {
			v.show(e)
		}
	})
	defer showing.Wait()
	defer close(v.events)
	return run(ctx)
}

// post never waits. If the reader falls behind, progress is the first to be dropped.
func (v *redriveView) post(e redrive.Event) {
	room := cap(v.events)
	if e.Kind == redrive.EventProgress {
		room /= 2
	}
	if len(v.events) < room && !v.silent {
		v.events <- e
	}
}

func (v *redriveView) show(e redrive.Event) {
	v.event(string(e.Kind), e, map[string]any{"seconds_left": e.TimeLeft.Seconds()})
	if v.app.json {
		return
	}
	switch {
	case e.Kind == redrive.EventStarted:
		v.app.notef("Moving %d a second.", e.Rate)
	case e.Kind == redrive.EventReplaying:
		v.app.notef("A move task cannot choose, so the groups that succeed now go back as copies, at the same rate.")
	case e.Hold != v.hold && e.Hold != "" && e.Hold != redrive.HoldRamp:
		v.app.notef("Now %s%s.", ops.DescribeHold(e.Hold), holdFlags[e.Hold])
	}
	v.hold = e.Hold
	pace := cmp.Or(briefly(e.Hold), fmt.Sprintf("%d/s, %s left", e.Rate, termtext.Duration(e.TimeLeft)))
	counts := termtext.Count(e.CameBack) + " back"
	if e.Basis == redrive.BasisOutcomes {
		counts = termtext.Count(e.Succeeded) + " succeeded, " + counts
	}
	v.app.bar.show("moved", e.Moved, e.ToMove, fmt.Sprintf("%s, backlog %s, %s", counts, termtext.Count(e.Backlog), pace))
}

// end prints the verdict, and gives the command's error.
func (v *redriveView) end(r *ops.Redrive, result redrive.Result, err error) error {
	if result.Verdict == "" || (err != nil && result.Moved == 0 && !v.app.json) {
		return err
	}
	v.event("result", result, struct {
		HistoryID string `json:"history_id,omitempty"`
	}{r.HistoryID})
	out := v.app.stdout
	style := out.warn
	switch result.Verdict {
	case redrive.Healthy:
		style = out.good
	case redrive.Bounced:
		style = out.bad
	}
	cameBack := termtext.Count(result.CameBack) + " came back"
	if err != nil {
		cameBack = "it is too soon to say how many came back"
	}
	if result.Basis == redrive.BasisOutcomes {
		v.printf("Moved %s; %s; %s.\n", movedOf(result.Moved, result.ToMove), cameBack, describeReports(result.Progress))
	} else {
		v.printf("Moved %s; %s; the dead-letter queue holds %s.\n", movedOf(result.Moved, result.ToMove), cameBack, termtext.Count(result.Depth))
		v.printf("The verdict is based on SQS's approximate counts, because workers did not report on every message.\n")
	}
	if len(result.Causes) > 0 {
		causes := make([]string, len(result.Causes))
		for i, cause := range result.Causes {
			causes[i] = fmt.Sprintf("%s (%s)", termtext.Line(cause.Name), termtext.Count(cause.Count))
		}
		v.printf("Failed again with: %s.\n", strings.Join(causes, ", "))
	}
	if !v.app.json {
		v.app.printGroups(result.Groups, r.Ref)
	}
	v.printf("%s, because %s.\n", style.Render("Verdict: "+string(result.Verdict)), termtext.Line(result.Reason))
	if err == nil {
		return r.Trouble(result)
	}
	return err
}

func describeReports(p redrive.Progress) string {
	text := "by the workers' reports, " + termtext.Count(p.Succeeded) + " succeeded"
	if p.Retrying > 0 {
		text += ", " + termtext.Count(p.Retrying) + " are being retried"
	}
	if rest := p.Moved - p.Succeeded - p.Dropped - p.CameBack - p.Retrying; rest > 0 {
		text += ", " + termtext.Count(rest) + " are pending"
	}
	return text
}
