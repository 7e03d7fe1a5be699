package dlq

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqsward/sqsward/internal/dlq/stated"
	"github.com/sqsward/sqsward/internal/problem"
)

// checkReplayable refuses a letter that does not hold what failed, and one from
// Lambda that would go to a queue which merely shares the dead-letter queue.
func (l Letter) checkReplayable(destinationNamed bool) error {
	switch s := l.Stated; {
	case s == nil:
	case s.NoPayload != "":
		return fmt.Errorf("it cannot be replayed: %s", s.NoPayload)
	case !destinationNamed && (s.By == stated.Lambda || s.By == stated.LambdaRecord):
		return problem.Hintf(problem.NameFunction, "it failed in a Lambda function, and no function to replay it to is named")
	}
	return nil
}

// event is what a function was first invoked with, after any edit.
func (p Outgoing) event() (string, error) {
	l := p.Letter
	l.Message = p.edited()
	if l.Source != "" {
		return "", fmt.Errorf("it failed in the queue %s, and a Lambda function that reads a queue expects an SQS event rather than the body alone; replay it to that queue", l.Source)
	}
	event := l.Body
	if l.Stated != nil {
		switch l.Stated.By {
		case stated.LambdaRecord, stated.Scheduler:
			inner := l.Open(nil)
			if !inner.Wrapped() {
				return "", errors.New("it holds no event for a function")
			}
			event = inner.Body
		case stated.SNS:
			event = snsEvent(l.Body)
		}
	}
	if !json.Valid([]byte(event)) {
		return "", errors.New("its event is not JSON, which Lambda requires")
	}
	return event, nil
}

// snsEvent is a notification as SNS hands it to a function. The subscription's ARN is not known.
func snsEvent(notification string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(notification), &fields) != nil || fields["TopicArn"] == nil {
		return notification // raw delivery leaves the bare message
	}
	for from, to := range map[string]string{"SigningCertURL": "SigningCertUrl", "UnsubscribeURL": "UnsubscribeUrl"} {
		if value, ok := fields[from]; ok {
			fields[to] = value
			delete(fields, from)
		}
	}
	if fields["MessageAttributes"] == nil {
		fields["MessageAttributes"] = json.RawMessage("{}")
	}
	return `{"Records":[{"EventSource":"aws:sns","EventVersion":"1.0","Sns":` + jsonText(fields) + `}]}`
}
