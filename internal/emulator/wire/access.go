package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Permission is what IAM is asked: may this action be taken on this resource?
// The resource is * for an action that IAM cannot narrow.
type Permission struct{ Action, Resource string }

// Authorize returns AWS's refusal unless the caller may take the action on each resource.
func (r *Request) Authorize(action string, resources ...string) *Error {
	for _, resource := range resources {
		if r.Allows == nil || r.Allows(Permission{action, resource}) {
			continue
		}
		refusal := &Error{Status: http.StatusForbidden, Code: "AccessDenied", Type: "AccessDeniedException", Message: fmt.Sprintf(
			"User: %s is not authorized to perform: %s on resource: %s because no identity-based policy allows the %[2]s action",
			ARN("iam", "", "user/"+r.AccessKeyID), action, resource)}
		if r.Service == "sns" {
			refusal.Code = "AuthorizationError"
		}
		return refusal
	}
	return nil
}

// Policy is an IAM policy's actions and resources. Conditions count as met.
type Policy struct{ statements []statement }

type statement struct {
	deny               bool
	actions, resources *regexp.Regexp
}

// List is a part of a policy, which may be written without its brackets if it has one item.
type List[T any] []T

// UnmarshalJSON reads either form.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// compile takes patterns with the wildcards * and ?.
func compile(flags string, patterns []string) *regexp.Regexp {
	var choices []string
	for _, pattern := range patterns {
		choices = append(choices, strings.NewReplacer(`\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(pattern)))
	}
	return regexp.MustCompile(flags + "^(" + strings.Join(choices, "|") + ")$")
}

// ParsePolicy reads an identity policy.
func ParsePolicy(document []byte) (*Policy, error) {
	var written struct {
		Statement List[struct {
			Effect           string
			Action, Resource List[string]
		}]
	}
	if err := json.Unmarshal(document, &written); err != nil {
		return nil, err
	}
	if written.Statement == nil {
		return nil, errors.New("it has no Statement")
	}
	policy := &Policy{}
	for i, s := range written.Statement {
		if (s.Effect != "Allow" && s.Effect != "Deny") || len(s.Action) == 0 || len(s.Resource) == 0 {
			return nil, fmt.Errorf("statement %d needs an Effect of Allow or Deny, an Action and a Resource; NotAction and NotResource are not supported", i+1)
		}
		policy.statements = append(policy.statements, statement{s.Effect == "Deny", compile("(?i)", s.Action), compile("", s.Resource)})
	}
	return policy, nil
}

// Allows reports whether a statement allows it and none denies it.
func (p *Policy) Allows(need Permission) bool {
	matches := func(deny bool) bool {
		return slices.ContainsFunc(p.statements, func(s statement) bool {
			return s.deny == deny && s.actions.MatchString(need.Action) && s.resources.MatchString(need.Resource)
		})
	}
	return matches(false) && !matches(true)
}
