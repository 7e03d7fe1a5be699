package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
)

func TestHarnessMeasuresRealProcesses(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("builds programs and reads /proc")
	}
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -pgo=off") // which would compile every package again
	dir := t.TempDir()
	jsonPath := filepath.Join(dir, "out.json")
	opts, err := parseOptions([]string{"-rounds=1", "-workloads=instant,tls,in-process", "-consumers=sqsward", "-warm-up=1ms", "-duration=1s", "-json", jsonPath}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), opts, t.Output(), t.Output()); err != nil {
		t.Fatal(err)
	}
	var rep report
	data, err := os.ReadFile(jsonPath)
	if err := errors.Join(err, json.Unmarshal(data, &rep)); err != nil {
		t.Fatal(err)
	}
	for _, workload := range []string{"instant", "tls", "in-process"} {
		for _, f := range speedFigures {
			if s, _ := rep.workload(workload).consumer(sqsward).spread(f); s.median <= 0 {
				t.Errorf("%s: %s is %v", workload, f, s.median)
			}
		}
	}
}

func TestDeletingAnUnhandledMessageFailsTheTrial(t *testing.T) {
	cheat := func(ctx context.Context, r *rig) outcome {
		r.send(1, always(false, bodyBytes))
		_, err := sqs.NewFromConfig(r.emu.AWSConfig()).PurgeQueue(ctx, &sqs.PurgeQueueInput{QueueUrl: aws.String(emulator.QueueURL(r.source))})
		if err != nil {
			r.abort(err)
		}
		r.done()
		return outcome{}
	}
	_, err := trial{workload: workload{measure: cheat}, scratch: t.TempDir()}.run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "only 0 handled") {
		t.Errorf("got %v", err)
	}
}

func TestTroubleCountsDeadLettersAndWastedCalls(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("builds a program")
	}
	scratch := t.TempDir()
	c, err := build(t.Context(), sdkLoop, options{}, scratch)
	if err != nil {
		t.Fatal(err)
	}
	// The loop does nothing about a refusal, so it loses every message of the type that is down.
	w := staged("", "", "", queueSpec{visibilitySeconds: 3, maxReceives: 1},
		scene{messages: 10, delay: time.Millisecond, status: http.StatusServiceUnavailable, every: 5})
	got, err := trial{workload: w, consumer: c, scratch: scratch}.run(t.Context())
	if f := got.Figures; err != nil || got.Note != "" || f[deadLetters] != 2 || f[wastedCalls] != 2 {
		t.Errorf("got %v, %v; want 2 dead letters and 2 wasted calls", got, err)
	}
	w.measure = scene{messages: 1, status: http.StatusServiceUnavailable, limit: time.Millisecond}.measure
	got, err = trial{workload: w, consumer: c, scratch: scratch}.run(t.Context())
	if err != nil || !strings.Contains(got.Note, "ended at its limit") {
		t.Errorf("got %v, %v; want a note of the limit", got, err)
	}
}

func TestShareCountsOnlyWorkDoneByTheHorizon(t *testing.T) {
	// A second of outage and four of work, in one slot. The third call is half late, and the fourth never comes.
	st := stage{
		scene: scene{messages: 4, perSecond: 2, concurrency: 1, delay: time.Second, lasts: time.Second}, began: time.Now().Add(-time.Minute),
		started: map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 3: 4500 * time.Millisecond},
	}
	got := map[figure]float64{}
	if st.score(got); got[shareOfCapacity] != 2.5/4 || got[medianWait] != 3 || got[longWait] < 58 {
		t.Errorf("got %v; want a share of 0.625, and waits of 1, 3 and 58 s for those sent after the outage", got)
	}
}

func TestBodiesAreJSONOfTheStatedSize(t *testing.T) {
	for _, want := range []bool{false, true} {
		body := newBody(want, 12345, bodyBytes)
		if id, bad, ok := readHead([]byte(body[:headBytes])); id != 12345 || bad != want || !ok || len(body) != bodyBytes || !json.Valid([]byte(body)) {
			t.Errorf("read id %d, bad %v, ok %v from %d bytes: %s", id, bad, ok, len(body), body)
		}
	}
}

func TestIdealAllowsForSlowCalls(t *testing.T) {
	s := steady{concurrency: 50, delay: 20 * time.Millisecond, slowEvery: 50, slowDelay: 2 * time.Second}
	if got, want := s.ideal(), 50/(0.98*0.02+0.02*2); math.Abs(got-want) > 1e-6 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTableGivesMedianSpreadAndGaps(t *testing.T) {
	rate := func(v float64) outcome { return outcome{Figures: map[figure]float64{messagesPerSecond: v}} }
	var got strings.Builder
	workloadResult{Name: "w", Title: "title", Consumers: []consumerResult{
		{"a", []outcome{rate(9000), rate(900), rate(1200)}},
		{"b", []outcome{{Note: "round 1 failed"}}},
	}}.writeTable(&got)
	want := "\n### w: title\n\n| figure | a | b |\n|---|--:|--:|\n| messages a second | 1,200 (900–9,000) | – |\n\nb: round 1 failed.\n"
	if got.String() != want {
		t.Errorf("got %q, want %q", got.String(), want)
	}
}

func TestSoakTellsALeakFromWarmingUp(t *testing.T) {
	for want, at := range map[string]func(i int) int{
		"flat":    func(i int) int { return min(i, 25) + i%3 },
		"GROWING": func(i int) int { return 40 + i/10 },
	} {
		samples := make([]sample, soakSamples)
		for i := range samples {
			samples[i].ResidentMiB = float64(at(i))
		}
		if got := trendOf(samples, func(s sample) float64 { return s.ResidentMiB }).verdict(memorySlackMiB); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads=stedy":                 `"stedy"`,
		"-consumers=celery":                `"celery"`,
		"-publish=.. -rounds=1":            "-publish uses",
		"-publish=.. -consumers=bento":     "-publish uses",
		"-rounds=-1":                       "-rounds",
		"steady":                           "not a flag",
		"-workloads=soak -consumers=bento": "none of those",
	} {
		if _, err := parseOptions(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", args, err, want)
		}
	}
}
