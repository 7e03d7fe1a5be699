// Package checkpoint is the stored form of a workflow: how far it got, what
// went wrong, and the state that its steps pass on.
package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
)

const formatVersion = 1

// Limits that keep a checkpoint within what every store takes.
const (
	MaxState    = 180 << 10
	MaxSteps    = 100
	MaxStepName = 64

	maxEntries  = 20
	maxLogBytes = 48 << 10 // as JSON, which may take six bytes for one
)

// ErrNotKept marks the failure of a step that did its work, but whose result
// cannot go in a checkpoint. Unlike other permanent failures, it needs undoing.
var ErrNotKept = errors.New("the step's result cannot be saved")

// Status is where a workflow stands.
type Status string

// The statuses of a workflow.
const (
	Running Status = "running" // the next delivery resumes it
	Done    Status = "done"    // every required step succeeded
	Undoing Status = "undoing" // the next delivery goes on undoing it
	Undone  Status = "undone"  // a redrive starts it afresh
	Stuck   Status = "stuck"   // undone but for steps that need a person
)

// StepStatus is where one step stands.
type StepStatus string

// The statuses of a step.
const (
	StepPending StepStatus = "pending"
	StepStarted StepStatus = "started" // it is running, or its worker died
	StepDone    StepStatus = "done"
	StepFailed  StepStatus = "failed"
	StepUndone  StepStatus = "undone"
	StepStuck   StepStatus = "stuck" // its undo failed for good
)

// Checkpoint is all that is kept of one key's workflow.
type Checkpoint struct {
	Version    int       `json:"version"`
	Status     Status    `json:"status"`
	Generation int       `json:"generation"` // 1, and one more for each fresh start after an undo
	UpdatedAt  time.Time `json:"updated_at"`
	Steps      []Step    `json:"steps"`
	Errors     []Entry   `json:"errors,omitempty"`  // oldest first, of every generation
	Omitted    int       `json:"omitted,omitempty"` // entries dropped after the first
	Abort      *Abort    `json:"abort,omitempty"`   // set once undoing begins

	BodyDigest string `json:"body_digest"` // of the body that this generation began with
	// State may hold the message's text, so it is never printed unasked. It is
	// dropped once nothing is left to do or undo.
	State json.RawMessage `json:"state,omitempty"`
}

// Step is the progress of one step.
type Step struct {
	Name     string     `json:"name"`
	Status   StepStatus `json:"status"`
	Optional bool       `json:"optional,omitempty"`
	// InDoubt means that a call ended without a clear answer, as by a timeout or
	// a crash, so the step may have taken effect although it never succeeded.
	InDoubt      bool `json:"in_doubt,omitempty"`
	UndoFailures int  `json:"undo_failures,omitempty"`
}

// Entry is a line of the error log. Its text is redacted.
type Entry struct {
	Time       time.Time `json:"time"`
	Generation int       `json:"generation"`
	Step       string    `json:"step"`
	Undo       bool      `json:"undo,omitempty"` // it was the step's undo that failed
	Class      string    `json:"class"`
	Cause      string    `json:"cause"`
	Error      string    `json:"error"`
}

// Abort is the failure that a workflow is undone for, and the deliveries that
// must report it. Any other delivery is a redrive, and asks for a fresh start.
type Abort struct {
	Entry
	MessageID string            `json:"message_id"`
	Receives  failure.SkipRange `json:"receives"`
}

// Key is where a store keeps the checkpoint of an idempotency key. That is
// hashed, because it can be long and is part of the message's text.
func Key(queue, idempotencyKey string) string {
	return fmt.Sprintf("workflow/%s/%x", queue, sha256.Sum256([]byte(idempotencyKey)))
}

// NamedKey is Key for a workflow that may have a name.
func NamedKey(queue, idempotencyKey, name string) string {
	if name == "" {
		return Key(queue, idempotencyKey)
	}
	return Key(queue, idempotencyKey) + "/" + name
}

// InEffect reports whether the step's work stands, or may.
func (s Step) InEffect() bool {
	switch s.Status {
	case StepStarted, StepDone, StepStuck:
		return true
	case StepFailed:
		return s.InDoubt
	}
	return false
}

// Outstanding names the steps whose work would be left behind, neither
// completed nor undone, if the message were discarded.
func (c Checkpoint) Outstanding() []string {
	var names []string
	for _, step := range c.Steps {
		if step.Status == StepStuck || step.InEffect() && (c.Status == Running || c.Status == Undoing) {
			names = append(names, step.Name)
		}
	}
	return names
}

// CheckSteps reports why a workflow cannot have steps of these names. They go
// into idempotency keys, headers and variables, and so must be plain.
func CheckSteps(names []string) error {
	if len(names) == 0 || len(names) > MaxSteps {
		return fmt.Errorf("there are %d steps; give from 1 to %d", len(names), MaxSteps)
	}
	for i, name := range names {
		switch {
		case name == "":
			return fmt.Errorf("step %d of %d has no name", i+1, len(names))
		case !IsPlainName(name):
			return fmt.Errorf("%q cannot name a step; use up to %d letters, digits, - and _", name, MaxStepName)
		case slices.Contains(names[:i], name):
			return fmt.Errorf("two steps are named %q; give each its own name", name)
		}
	}
	return nil
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// IsPlainName reports whether name can be that of a step or a workflow.
func IsPlainName(name string) bool { return len(name) <= MaxStepName && plainName.MatchString(name) }

// Log adds to the error log, which keeps its first entry and its latest ones.
func (c *Checkpoint) Log(entry Entry) {
	c.Errors = append(c.Errors, entry)
	for len(c.Errors) > maxEntries || len(c.Errors) > 2 && c.logBytes() > maxLogBytes {
		c.Errors = slices.Delete(c.Errors, 1, 2)
		c.Omitted++
	}
}

func (c Checkpoint) logBytes() int {
	data, _ := json.Marshal(c.Errors) // what cannot be encoded fails in Encode
	return len(data)
}

// Encode gives the stored form.
func (c Checkpoint) Encode() ([]byte, error) {
	c.Version = formatVersion
	return Marshal(c)
}

// Marshal is json.Marshal without the escapes for HTML, which would make markup
// in a state six times as large.
func Marshal(value any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(data.Bytes(), []byte("\n")), err
}

// Decode reads the stored form.
func Decode(data []byte) (Checkpoint, error) {
	var c Checkpoint
	err := json.Unmarshal(data, &c)
	if c.Version > formatVersion {
		return Checkpoint{}, fmt.Errorf("checkpoint has format %d and this sqsward reads up to %d; upgrade it", c.Version, formatVersion)
	}
	if err == nil {
		err = c.check()
	}
	if err != nil {
		return Checkpoint{}, fmt.Errorf("checkpoint is damaged: %w", err)
	}
	return c, nil
}

func (c Checkpoint) check() error {
	aborted := c.Status == Undoing || c.Status == Undone || c.Status == Stuck
	switch {
	case !aborted && c.Status != Running && c.Status != Done:
		return fmt.Errorf("its status is %q", c.Status)
	case aborted && c.Abort == nil:
		return fmt.Errorf("it is %s, with no failure to say why", c.Status)
	}
	for _, step := range c.Steps {
		if !slices.Contains([]StepStatus{StepPending, StepStarted, StepDone, StepFailed, StepUndone, StepStuck}, step.Status) {
			return fmt.Errorf("the status of step %q is %q", step.Name, step.Status)
		}
	}
	return nil
}
