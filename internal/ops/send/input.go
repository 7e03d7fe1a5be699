package send

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/sqsrules"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/textfile"
)

// Input is a sequence of messages. A *textfile.LineError in it is a line that
// cannot be sent; any other error ends it.
type Input = iter.Seq2[Message, error]

// ErrMultilineJSON is the refusal of input whose lines are parts of one document.
var ErrMultilineJSON = error(&problem.Error{Hint: problem.SendWhole, Err: errors.New(
	"the input starts like JSON that spans several lines, and each line would become a message: put each message on a line, as jq -c does")})

var jsonOpeningPattern = regexp.MustCompile(`^\s*(\[\s*\{?|\{)\s*$`)

// Lines gives each line of r that is not blank, exactly as written.
func (t *Template) Lines(r io.Reader) Input {
	return func(yield func(Message, error) bool) {
		first := true
		for line, err := range textfile.Lines(r, sqsrules.MaxSize) {
			if err == nil && strings.TrimSpace(line.Text) == "" {
				continue
			}
			if first && jsonOpeningPattern.MatchString(line.Text) {
				yield(Message{Line: line.Number}, ErrMultilineJSON)
				return
			}
			first = false
			if err == nil {
				if refusal := t.Check(line.Text); refusal != nil {
					err = &textfile.LineError{Number: line.Number, Reason: "the body " + refusal.Error()}
				}
			}
			if !yield(Message{Line: line.Number, Body: line.Text}, err) {
				return
			}
		}
	}
}

// One gives body as the only message.
func (t *Template) One(body string) (Input, error) {
	if err := t.Check(body); err != nil {
		return nil, fmt.Errorf("the body %w", err)
	}
	return func(yield func(Message, error) bool) { yield(Message{Body: body}, nil) }, nil
}

// Whole gives all of r as one message, line endings included.
func (t *Template) Whole(r io.Reader) (Input, error) {
	body, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), sqsrules.MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(body) > sqsrules.MaxSize {
		return nil, errors.New("the input is larger than 1 MiB, the most that SQS takes in one message")
	}
	return t.One(string(body))
}

const maxRefusalsListed = 20

// Count reads all of input without sending. Its error lists the first lines
// that cannot be sent.
func Count(input Input) (int, error) {
	count := 0
	var refusals []error
	for _, err := range input {
		if err == nil {
			count++
		} else if refusals = append(refusals, err); len(refusals) == maxRefusalsListed {
			refusals = append(refusals, errors.New("the rest was not checked"))
			break
		}
	}
	return count, errors.Join(refusals...)
}

// Summarize describes failures, putting neighbouring lines with one cause together.
func Summarize(failures []Failure) []string {
	var lines []string
	for len(failures) > 0 {
		first, run := failures[0], 1
		for run < len(failures) && failures[run] == (Failure{Line: first.Line + run, Error: first.Error}) {
			run++
		}
		if run == 1 {
			lines = append(lines, fmt.Sprintf("line %d: %s", first.Line, first.Error))
		} else {
			lines = append(lines, fmt.Sprintf("lines %d-%d: %s", first.Line, first.Line+run-1, first.Error))
		}
		failures = failures[run:]
	}
	return lines
}
