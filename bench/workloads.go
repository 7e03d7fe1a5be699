package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	roundTrip = 20 * time.Millisecond
	bodyBytes = 1 << 10
	backlog   = 20_000

	// startUp is time enough for a consumer to start and take its first messages.
	startUp = 500 * time.Millisecond
	// jobTime is slow enough that dozens of trials can share two cores.
	jobTime = 800 * time.Millisecond
	// sceneGap keeps so few scenes running at once that the cores are mostly idle.
	sceneGap = 2500 * time.Millisecond
)

type workload struct {
	group, name, title string
	measure            func(context.Context, *rig) outcome
	consumers          []string // those that can run it; empty means all
	queue              queueSpec
	countingQueue      queueSpec // if set, for the consumers that spend a receive on each refusal
	tls                bool      // to SQS and to the handler
	inProcess          bool      // the handler is a Go function in the consumer
	pace
	// stagger is for a workload that mostly waits: the next such trial starts
	// this much later. Zero gives each trial the machine to itself.
	stagger time.Duration
}

// pace is how often and how long a workload is measured. A zero field is left to the default.
type pace struct {
	rounds         int
	warmUp, window time.Duration
}

var defaultPace = pace{rounds: 3, warmUp: 2 * time.Second, window: 3 * time.Second}

func (p pace) or(other pace) pace {
	return pace{cmp.Or(p.rounds, other.rounds), cmp.Or(p.warmUp, other.warmUp), cmp.Or(p.window, other.window)}
}

var (
	alone = []string{sqsward}
	// careful leaves out the setting that holds deletes back, which only costs dead letters in trouble.
	careful  = append([]string{sqsward, bento}, counting...)
	counting = []string{gocloud, sqsConsumer, sdkLoop}

	tenants = steady{delay: 50 * time.Millisecond, concurrency: 200, refuseTenth: true}
	// tenantsPace warms up for long enough to meet 50,000 tenants.
	tenantsPace = pace{rounds: 1, warmUp: 15 * time.Second, window: 10 * time.Second}

	// On each of these, a message's last receive comes scaledPatience after its first,
	// so a consumer that only counts receives is as patient as sqsward.
	patientQueue = queueSpec{visibilitySeconds: 15, maxReceives: 5}
	eagerQueue   = queueSpec{visibilitySeconds: 2, maxReceives: 31}
	tenantsQueue = queueSpec{visibilitySeconds: 60, maxReceives: 2, groups: 10, fair: true}
)

// workloads are in the order in which they run: first those that need the machine to themselves.
var workloads = []workload{
	{
		group: "speed", name: "steady", title: "50 ms handler, concurrency 200",
		measure: steady{delay: 50 * time.Millisecond, concurrency: 200}.measure,
	},
	{
		group: "speed", name: "instant", title: "0 ms handler, concurrency 256",
		measure: steady{concurrency: 256}.measure, pace: pace{rounds: 5, window: 2 * time.Second},
	},
	{
		group: "speed", name: "tls", title: "0 ms handler, concurrency 256, TLS to SQS and to the handler",
		measure: steady{concurrency: 256}.measure, tls: true, pace: pace{warmUp: 3 * time.Second, window: 2 * time.Second},
	},
	{
		group: "speed", name: "in-process", title: "Go handler in the process, concurrency 256", consumers: []string{sqsward, gocloudBatched, gocloud, sdkLoop},
		measure: steady{concurrency: 256}.measure, inProcess: true, pace: pace{window: 2 * time.Second},
	},
	{
		group: "scale", name: "buried", title: "getting past 20,000 refused messages to another tenant's 1,000", consumers: alone,
		measure: measureBuried, queue: queueSpec{groups: 2, run: backlog}, pace: pace{rounds: 1},
	},
	{
		group: "scale", name: "buried-10x", title: "getting past 200,000", consumers: alone,
		measure: measureBuried, queue: queueSpec{groups: 2, run: 10 * backlog}, pace: pace{rounds: 1},
	},
	{
		group: "scale", name: "partitions", title: "5,000 tenants, of which a tenth get 503", consumers: alone,
		measure: tenants.measure, queue: queueSpec{groups: 5000}, pace: tenantsPace,
	},
	{
		group: "scale", name: "partitions-10x", title: "50,000 such tenants", consumers: alone,
		measure: tenants.measure, queue: queueSpec{groups: 50_000}, pace: tenantsPace,
	},
	{
		group: "scale", name: "concurrency-10x", title: "500 ms handler, concurrency 2,000", consumers: alone,
		measure: steady{delay: 500 * time.Millisecond, concurrency: 2000}.measure,
	},
	{
		group: "scale", name: "fifo", title: "high-throughput FIFO with 1,000 groups, 50 ms handler, concurrency 200", consumers: alone,
		measure: steady{delay: 50 * time.Millisecond, concurrency: 200}.measure, queue: queueSpec{fifo: true, groups: 1000},
	},
	{
		group: "scale", name: "large", title: "1 MiB bodies, 0 ms handler, concurrency 50", consumers: alone,
		measure: steady{concurrency: 50, bodyBytes: 1 << 20, backlog: 2000}.measure,
	},
	{
		group: "scale", name: "idempotency", title: "idempotency keys in SQLite, 0 ms handler, concurrency 256", consumers: alone,
		measure: steady{concurrency: 256, idempotent: true}.measure,
	},
	{
		group: "speed", name: "tail", title: "20 ms handler, 2% take 2 s, concurrency 50",
		measure: steady{delay: 20 * time.Millisecond, slowEvery: 50, slowDelay: 2 * time.Second, concurrency: 50}.measure,
		pace:    pace{warmUp: 3 * time.Second, window: 4 * time.Second}, stagger: 2500 * time.Millisecond,
	},
	{
		group: "fleet", name: "fair-mixed", title: "two workers at 20 ms and two at 1 s share 8,000 messages", consumers: alone,
		measure: fleet{messages: 8000, delays: []time.Duration{20 * time.Millisecond, 20 * time.Millisecond, time.Second, time.Second}}.measure, stagger: 3 * time.Second,
	},
	{
		group: "fleet", name: "fair-slow", title: "four workers share 160 messages of 2 s", consumers: alone,
		measure: fleet{messages: 160, delays: slices.Repeat([]time.Duration{2 * time.Second}, 4)}.measure, stagger: startUp,
	},
	{
		group: "speed", name: "idle", title: "idle, then lone messages, concurrency 50",
		measure: measureIdle, stagger: startUp,
	},
	// The longest scenes start first.
	staged("bad", "bad-alone", "one message always gets 500, on an idle queue", patientQueue,
		scene{messages: 1, delay: jobTime, status: http.StatusInternalServerError, only: 1, limit: 6 * time.Minute}),
	staged("trouble", "deploy", "deployment: 503 for 120 s, while two workers are each replaced five times", patientQueue,
		scene{messages: 280, perSecond: 2, workers: 2, delay: jobTime, status: http.StatusServiceUnavailable, lasts: 2 * time.Minute, deploys: 5}),
	staged("trouble", "outage", "outage: 500 for 120 s", patientQueue,
		scene{messages: 300, perSecond: 2, delay: jobTime, status: http.StatusInternalServerError, lasts: 2 * time.Minute}),
	staged("trouble", "brown-out", "brown-out: 80% of calls get 500 for 40 s", patientQueue,
		scene{messages: 360, perSecond: 6, delay: jobTime, status: http.StatusInternalServerError, lasts: 40 * time.Second, spared: 0.2}),
	staged("trouble", "one-type", "one message type in ten gets 500 for 40 s", patientQueue,
		scene{messages: 540, perSecond: 9, delay: jobTime, status: http.StatusInternalServerError, lasts: 40 * time.Second, every: 10}),
	staged("bad", "bad-500", "one message always gets 500, among good ones", patientQueue,
		scene{messages: 200, perSecond: 2, delay: jobTime, status: http.StatusInternalServerError, only: 10}),
	staged("trouble", "slow-tenant", "one tenant in ten has 12 s jobs, the others 0.2 s", tenantsQueue,
		scene{messages: 450, perSecond: 10, delay: 200 * time.Millisecond, slow: 12 * time.Second, every: 10}),
	staged("trouble", "budget", "three workers share a budget of tokens; beyond it, 429", patientQueue,
		scene{messages: 600, workers: 3, delay: jobTime, budget: 21_000}),
	staged("bad", "bad-400", "one message gets 400, among good ones", patientQueue,
		scene{messages: 40, perSecond: 2, delay: jobTime, status: http.StatusBadRequest, only: 10}),
	{
		group: "trouble", name: "limited", title: "the handler takes 10 calls at once, of 100; the rest get 429", consumers: careful, stagger: sceneGap,
		measure: scene{messages: 400, concurrency: 100, delay: jobTime, capacity: 10}.measure, queue: patientQueue, countingQueue: eagerQueue,
	},
	{
		group: "soak", name: "soak", title: "200 messages a second, 20 ms handler; 1% of calls get 503 and 1% 500; 0.5% of messages get 400", consumers: alone,
		measure: measureSoak, pace: pace{rounds: 1, window: 20 * time.Minute},
	},
}

func staged(group, name, title string, queue queueSpec, s scene) workload {
	w := workload{group: group, name: name, title: title, measure: s.measure, consumers: careful, queue: queue, stagger: sceneGap}
	if s.only > 0 { // these have little traffic
		w.stagger = time.Second
	}
	return w
}

func selectWorkloads(names []string) ([]workload, error) {
	for _, name := range names {
		if !slices.ContainsFunc(workloads, func(w workload) bool { return w.name == name || w.group == name }) {
			return nil, fmt.Errorf("no workload or group is called %q: -help lists them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
		return !slices.Contains(names, w.name) && !slices.Contains(names, w.group)
	}), nil
}

// entrants names the chosen consumers that run w.
func (w workload) entrants(opts options) []string {
	names := slices.DeleteFunc(slices.Clone(opts.consumers), func(name string) bool {
		return len(w.consumers) > 0 && !slices.Contains(w.consumers, name)
	})
	if opts.otherPath != "" && len(names) > 0 && !w.inProcess {
		return append(names, otherBuild)
	}
	return names
}
