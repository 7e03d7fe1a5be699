// Package sqssim is the emulator's SQS.
//
// One lock guards every queue, because dead-lettering and move tasks span two.
// Time passes lazily: a queue catches up when it is next touched, and has a
// timer only while a long poll waits on it.
package sqssim

import (
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// instant is a time since the Unix epoch that never runs backwards.
type instant = time.Duration

// Service holds the queues.
type Service struct {
	clock  wire.Clock
	opts   wire.Options
	closed chan struct{}

	mu        sync.Mutex
	now       instant // fixed for as long as mu is held
	rand      *rand.Rand
	queues    map[string]*queue
	deletedAt map[string]instant
	changed   []*queue // queues whose long polls unlock must serve
	tasks     map[string]*moveTask
	sequence  uint64

	deniedKeys map[string]bool
}

// New returns a service with no queues.
func New(clock wire.Clock, opts wire.Options) *Service {
	return &Service{
		clock:      clock,
		opts:       opts,
		closed:     make(chan struct{}),
		rand:       wire.NewRand(opts.Seed, 1),
		queues:     map[string]*queue{},
		deletedAt:  map[string]instant{},
		tasks:      map[string]*moveTask{},
		deniedKeys: map[string]bool{},
	}
}

// Close ends long polls and stops every timer. Call it once.
func (s *Service) Close() {
	s.lock()
	defer s.unlock()
	close(s.closed)
	for _, q := range s.queues {
		q.endPolls()
	}
	for _, t := range s.tasks {
		t.timer.Stop()
	}
}

func (s *Service) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

func (s *Service) lock() {
	s.mu.Lock()
	s.now = s.clock.SinceEpoch()
}

// unlock first serves the long polls of every queue that changed, so that a
// poll sees a batch whole. Serving one can change another, by dead-lettering.
func (s *Service) unlock() {
	for i := 0; i < len(s.changed); i++ {
		q := s.changed[i]
		q.servePolls()
		q.counts.record(s.now, q.depth)
		q.pending = false
	}
	clear(s.changed)
	s.changed = s.changed[:0]
	s.mu.Unlock()
}

// open returns the named queue, brought up to date, or nil.
func (s *Service) open(name string) *queue {
	q := s.queues[name]
	if q != nil {
		q.catchUp()
	}
	return q
}

func (s *Service) openARN(arn string) *queue {
	if q := s.open(nameInARN(arn)); q != nil && q.arn == arn {
		return q
	}
	return nil
}

// openURL is how API calls reach a queue, so it counts as activity.
func (s *Service) openURL(url string) (*queue, *wire.Error) {
	if url == "" {
		return nil, missingParameter("QueueUrl")
	}
	name := nameInURL(url)
	q := s.open(name)
	if q == nil || (url != name && !strings.HasSuffix(url[:len(url)-len(name)], "/"+wire.Account+"/")) {
		return nil, errNoQueue
	}
	q.noteActivity()
	return q, nil
}

func (s *Service) nextSequence() uint64 {
	s.sequence++
	return s.sequence
}

func nameInURL(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }
func nameInARN(arn string) string { return arn[strings.LastIndexByte(arn, ':')+1:] }

// QueueURL is the address of a queue on the server at baseURL.
func QueueURL(baseURL, name string) string { return baseURL + "/" + wire.Account + "/" + name }

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
