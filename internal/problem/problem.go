// Package problem gives an error a kind and a hint. The error says what is wrong,
// and each front end words the way out, as a flag or as a button.
package problem

import (
	"errors"
	"fmt"
	"strings"
)

// Kind says whose problem an error is.
type Kind int

// The kinds.
const (
	Failed  Kind = iota // the work could not be done
	Refused             // the request or the configuration is wrong
	Trouble             // the work was done, and found trouble
)

// Error is an error with a kind and a hint.
type Error struct {
	Kind    Kind
	Hint    Hint
	Err     error
	Subject string
	// Queue and DLQ are as they were given, for a hint that leads back to them.
	Queue, DLQ string
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Invalid marks a wrong request or configuration.
func Invalid(err error) error { return &Error{Kind: Refused, Err: err} }

// Invalidf is Invalid for a new error.
func Invalidf(format string, args ...any) error { return Invalid(fmt.Errorf(format, args...)) }

// Hintf is Invalidf with a way out.
func Hintf(hint Hint, format string, args ...any) error {
	return &Error{Kind: Refused, Hint: hint, Err: fmt.Errorf(format, args...)}
}

// Troublef is for work that was done, and found trouble.
func Troublef(format string, args ...any) error {
	return &Error{Kind: Trouble, Err: fmt.Errorf(format, args...)}
}

// KindOf gives the kind of the first Error in err.
func KindOf(err error) Kind {
	if marked, ok := errors.AsType[*Error](err); ok {
		return marked.Kind
	}
	return Failed
}

// Reword gives err with each hinted error in it, however wrapped or joined, in
// the words that word gives.
func Reword(err error, word func(*Error) string) error { return reworded{err, reword(err, word)} }

type reworded struct {
	cause error
	text  string
}

func (r reworded) Error() string { return r.text }

func (r reworded) Unwrap() error { return r.cause }

// Reword leaves the text alone, so that no hint is worded twice.
func (r reworded) Reword(func(*Error) string) string { return r.text }

func reword(err error, word func(*Error) string) string {
	// An error that rewrote its cause's text knows best where its hint goes.
	if own, ok := err.(interface {
		Reword(func(*Error) string) string
	}); ok {
		return own.Reword(word)
	}
	if e, ok := errors.AsType[*Error](err); ok && e.Hint != NoHint && e.Error() == err.Error() {
		inside := *e
		inside.Err = Reword(e.Err, word)
		return word(&inside)
	}
	causes := []error{errors.Unwrap(err)}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		causes = joined.Unwrap()
	}
	var done strings.Builder
	rest := err.Error()
	for _, cause := range causes {
		if cause == nil {
			continue
		}
		if before, after, found := strings.Cut(rest, cause.Error()); found {
			done.WriteString(before + reword(cause, word))
			rest = after
		}
	}
	return done.String() + rest
}
