// Package cloudwatchsim is the emulator's CloudWatch: alarms that are really
// evaluated, custom metrics and dashboards. It keeps its state in the SDK's own types.
package cloudwatchsim

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/emulator/snssim"
	"github.com/sqsward/sqsward/internal/emulator/sqssim"
	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// Service holds alarms, metrics and dashboards.
type Service struct {
	clock wire.Clock
	opts  wire.Options
	sqs   *sqssim.Service
	sns   *snssim.Service

	mu         sync.Mutex
	closed     bool
	timer      *time.Timer // nil while there is no alarm
	alarms     map[string]*alarm
	history    []types.AlarmHistoryItem
	data       []Datum
	dashboards map[string]*dashboard
	muteRules  []MuteRule
	quota      wire.Quota // by Region and operation
}

// New returns an empty service.
func New(clock wire.Clock, opts wire.Options, sqs *sqssim.Service, sns *snssim.Service) *Service {
	return &Service{clock: clock, opts: opts, sqs: sqs, sns: sns, alarms: map[string]*alarm{}, dashboards: map[string]*dashboard{}, quota: wire.Quota{}}
}

// Close stops the evaluation of alarms.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.timer != nil {
		s.timer.Stop()
	}
}

// span is how long a number of CloudWatch seconds lasts here.
func (s *Service) span(seconds int32) time.Duration {
	return max(s.opts.AlarmPeriod*time.Duration(seconds)/60, 1)
}

func validation(format string, args ...any) *wire.Error {
	return wire.Errorf("ValidationError", format, args...)
}

func invalid(format string, args ...any) *wire.Error {
	return &wire.Error{Code: "InvalidParameterValue", Type: "InvalidParameterValueException", Message: fmt.Sprintf(format, args...)}
}

func notFound(errorType, message string) *wire.Error {
	return &wire.Error{Status: http.StatusNotFound, Code: "ResourceNotFound", Type: errorType, Message: message}
}

// kept bounds the history and the custom metrics, so that a long run does not grow for ever.
const kept = 100_000

func appendBounded[T any](items []T, item T) []T {
	return append(items[max(0, len(items)-kept+1):], item)
}
