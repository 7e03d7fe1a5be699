package failure

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const formatVersion = 1

// ErrNewerFormat marks a record that a later release wrote, which must be left alone.
var ErrNewerFormat = errors.New("upgrade it")

// Retention outlasts the 14 days that a FIFO message can spend in its source
// queue and the 14 more in the dead-letter queue.
const Retention = 30 * 24 * time.Hour

// maxAttempts keeps a record far below DynamoDB's 400 KB.
const maxAttempts = 20

// Phases of an attempt.
const (
	PhaseValidation = "validation"
	PhaseRetrying   = "retrying"
	PhaseFinal      = "final"
)

// Record is all that is known of one message's failures.
type Record struct {
	Version    int       `json:"version"`
	MessageID  string    `json:"message_id"`
	Queue      string    `json:"queue"`
	SentAt     time.Time `json:"sent_at"`
	Attempts   []Attempt `json:"attempts"`          // oldest first; never empty
	Omitted    int       `json:"omitted,omitempty"` // attempts dropped after the first
	Checkpoint string    `json:"checkpoint,omitempty"`
	Skip       SkipRange `json:"verdict,omitzero"`
	// A renewal gives a message a new id, under which its record goes on.
	FirstID   string `json:"first_id,omitempty"`
	RenewedAs string `json:"renewed_as,omitempty"`
	// Content is the mark of the body and attributes. It tells a true FirstID from a forged one.
	Content string `json:"content,omitempty"`
	Tally   Tally  `json:"tally,omitzero"`
	// DoneAt is when it succeeded after all.
	DoneAt time.Time `json:"done_at,omitzero"`
}

// Tally is how much of its patience a message had used at its last failure.
type Tally struct {
	Failures int           `json:"failures"`
	Since    time.Time     `json:"since,omitzero"`
	Receive  int           `json:"receive"`
	Doubted  time.Duration `json:"doubted_ns,omitempty"`
	Quiet    time.Duration `json:"quiet_ns,omitempty"`
}

// Attempt is one failed run of the handler.
type Attempt struct {
	Time         time.Time `json:"time"`
	ReceiveCount int       `json:"receive_count"`
	Class        string    `json:"class"`
	Cause        string    `json:"cause"`
	Phase        string    `json:"phase"`
	Held         bool      `json:"held,omitempty"` // the message was kept, to be run again on the same receive
	Step         string    `json:"step,omitempty"`
	Error        string    `json:"error"`
	Detail       string    `json:"detail,omitempty"`
	Host         string    `json:"host,omitempty"`
	Release      string    `json:"release,omitempty"` // of the handler
	TraceID      string    `json:"trace_id,omitempty"`
	LogRef       string    `json:"log_ref"` // also on the attempt's log line
}

// SkipRange names the receives at which a message that failed for good is
// released without running its handler.
type SkipRange struct {
	After   int `json:"after"`
	Through int `json:"through"`
}

// Covers reports whether the range includes this receive.
func (r SkipRange) Covers(receiveCount int) bool {
	return r.After < receiveCount && receiveCount <= r.Through
}

// Key is where a store keeps the record of a message.
func Key(messageID string) string { return "failure/" + messageID }

// Add puts an attempt in its place, or replaces the one with the same LogRef.
func (r *Record) Add(attempt Attempt) {
	if i := slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.LogRef == attempt.LogRef }); i >= 0 {
		r.Attempts[i] = attempt
		return
	}
	at := len(r.Attempts)
	for at > 0 && r.Attempts[at-1].Time.After(attempt.Time) && r.Attempts[at-1].ReceiveCount >= attempt.ReceiveCount {
		at-- // its write was slower than that of a later attempt
	}
	r.Attempts = slices.Insert(r.Attempts, at, attempt)
	if len(r.Attempts) > maxAttempts {
		r.Attempts = slices.Delete(r.Attempts, 1, 2)
		r.Omitted++
	}
}

// Last is the attempt that explains why the message is where it is.
func (r Record) Last() Attempt { return r.Attempts[len(r.Attempts)-1] }

// Encode gives the stored form.
func (r Record) Encode() ([]byte, error) {
	r.Version = formatVersion
	return json.Marshal(r)
}

// Decode reads the stored form.
func Decode(data []byte) (Record, error) {
	var r Record
	switch err := json.Unmarshal(data, &r); {
	case r.Version > formatVersion:
		return Record{}, fmt.Errorf("failure record has format %d and this sqsward reads up to %d; %w", r.Version, formatVersion, ErrNewerFormat)
	case err != nil:
		return Record{}, fmt.Errorf("failure record is damaged: %w", err)
	case len(r.Attempts) == 0:
		return Record{}, fmt.Errorf("failure record of message %q is damaged: it has no attempts", r.MessageID)
	}
	return r, nil
}
