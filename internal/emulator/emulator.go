// Package emulator stands in for SQS, CloudWatch, SNS and STS in development
// and tests. It speaks their wire protocols to unmodified clients, over a
// socket or in memory, and runs on virtual time inside a synctest bubble.
package emulator

import (
	"cmp"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/cloudwatchsim"
	"github.com/sqsward/sqsward/internal/emulator/snssim"
	"github.com/sqsward/sqsward/internal/emulator/sqssim"
	"github.com/sqsward/sqsward/internal/emulator/wire"
)

const (
	// Account owns every resource.
	Account = wire.Account
	// Region is that of AWSConfig and of unsigned requests.
	Region = "us-east-1"
	// AccessKeyID is the key that AWSConfig signs with. Any key is accepted.
	AccessKeyID = "test"
	// Endpoint is the address in AWSConfig. Nothing dials it.
	Endpoint = "http://127.0.0.1:4566"
)

// Options tune an emulator. The zero value is instant and exact.
type Options = wire.Options

// Emulator is an http.Handler, safe for concurrent use. Under synctest, make,
// use and close it in one bubble.
type Emulator struct {
	latency    time.Duration
	sqs        *sqssim.Service
	sns        *snssim.Service
	snsAPI     wire.QueryService
	cloudWatch *cloudwatchsim.Service
	access     access

	closed    chan struct{}
	closeOnce sync.Once
	serving   sync.WaitGroup

	mu     sync.Mutex // guards calls, and orders serving.Add before closing
	calls  map[string]int
	hookMu sync.Mutex // held while a hook runs
	faults func(Call) Fault
	onCall func(Call)
}

// New returns an emulator with nothing in it.
func New(opts Options) *Emulator {
	opts.AlarmPeriod, opts.InFlightLimit = cmp.Or(opts.AlarmPeriod, time.Minute), cmp.Or(opts.InFlightLimit, 120_000)
	clock := wire.NewClock()
	e := &Emulator{latency: opts.Latency, closed: make(chan struct{}), calls: map[string]int{}}
	e.access.policies, e.access.asked = map[string]*Policy{}, map[string]map[Permission]bool{}
	e.access.fallback = opts.Policy
	e.sqs = sqssim.New(clock, opts)
	e.sns = snssim.New(clock, e.sqs, opts.Seed)
	e.snsAPI = e.sns.API()
	e.cloudWatch = cloudwatchsim.New(clock, opts, e.sqs, e.sns)
	return e
}

// Close ends open calls and background work; later calls fail as on a dead
// connection. Long polls outlive their clients, so call Close before waiting
// for an http.Server to shut down.
func (e *Emulator) Close() {
	e.closeOnce.Do(func() {
		e.mu.Lock()
		close(e.closed)
		e.mu.Unlock()
		e.cloudWatch.Close()
		e.sqs.Close()
		e.serving.Wait()
	})
}

// admit registers a call for Close to wait on, unless it is too late.
func (e *Emulator) admit() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case <-e.closed:
		return false
	default:
		e.serving.Add(1)
		return true
	}
}

// pause reports false if the emulator closed first.
func (e *Emulator) pause(d time.Duration) bool {
	if d <= 0 {
		return true
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-e.closed:
		return false
	}
}
