package doctor

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

// policy is a resource policy, read far enough to spot the known traps. It is
// no evaluator: resources and most conditions are ignored.
type policy struct{ Statement oneOrMany[statement] }

type statement struct {
	Effect            string
	Action, NotAction oneOrMany[string]
	Principal         principal
	Condition         map[string]map[string]json.RawMessage // by operator, then key
}

// oneOrMany is a list that a policy may write as its only element.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.Unmarshal(data, &(*l)[0])
}

type principal map[string]oneOrMany[string]

func (p *principal) UnmarshalJSON(data []byte) error {
	if string(data) == `"*"` {
		*p = principal{"AWS": {"*"}}
		return nil
	}
	return json.Unmarshal(data, (*map[string]oneOrMany[string])(p))
}

func parsePolicy(text string) (p policy, err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), &p)
	}
	return p, err
}

// grants reports whether a statement lets an AWS service take the action.
func (p policy) grants(service, action string) bool {
	return slices.ContainsFunc(p.Statement, func(s statement) bool {
		return s.Effect == "Allow" && s.covers(action) &&
			(slices.Contains(s.Principal["Service"], service) || slices.Contains(s.Principal["AWS"], "*"))
	})
}

// confinesToVPC reports whether a statement denies one of the actions outside a
// VPC, even when a service takes it on the caller's behalf.
func (p policy) confinesToVPC(actions ...string) bool {
	return slices.ContainsFunc(p.Statement, func(s statement) bool {
		return s.Effect == "Deny" && slices.ContainsFunc(actions, s.covers) &&
			s.tests("Not", "aws:SourceVpc", "aws:SourceVpce") &&
			!s.tests("", "aws:CalledViaLast", "aws:CalledViaFirst", "aws:CalledVia", "aws:ViaAWSService", "kms:ViaService")
	})
}

func (s statement) covers(action string) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(action)) // a malformed pattern matches nothing
		return matched
	}
	if len(s.NotAction) > 0 {
		return !slices.ContainsFunc(s.NotAction, matches)
	}
	return slices.ContainsFunc(s.Action, matches)
}

// tests reports whether a condition whose operator contains operatorPart uses one of the keys.
func (s statement) tests(operatorPart string, keys ...string) bool {
	for operator, conditions := range s.Condition {
		for key := range conditions {
			if strings.Contains(operator, operatorPart) && slices.ContainsFunc(keys, func(k string) bool { return strings.EqualFold(k, key) }) {
				return true
			}
		}
	}
	return false
}

const vpcExemption = `Add the condition "StringNotEqualsIfExists": {"aws:CalledViaLast": "sqs.amazonaws.com"} to the Deny statement, and start redrives from inside the VPC.`

// checkVPCPolicy takes the actions that a move task needs on the queue.
func (e *exam) checkVPCPolicy(queue queueinfo.Info, actions ...string) {
	switch p, err := parsePolicy(queue.Attributes["Policy"]); {
	case err != nil:
		e.unchecked("vpc-policy", "the access policy of "+queue.Name, err)
	case p.confinesToVPC(actions...):
		e.add(Finding{
			Check: "vpc-policy", Severity: Error,
			Summary: fmt.Sprintf("The access policy of %s denies calls from outside a VPC.", queue.Name),
			Reason:  "SQS redrives from outside your VPC, so every redrive will fail.",
			Fix:     vpcExemption,
		})
	default:
		e.pass("vpc-policy", "No VPC condition on %s blocks a redrive.", queue.Name)
	}
}
