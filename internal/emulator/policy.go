package emulator

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// AdminKeyID is the access key that no policy applies to.
const AdminKeyID = "admin"

// Permission is an action on a resource.
type Permission = wire.Permission

// Policy is an IAM policy's actions and resources. Conditions count as met.
type Policy struct{ statements []statement }

type statement struct {
	deny               bool
	actions, resources *regexp.Regexp
}

// patterns is a string or a list of them, with the wildcards * and ?.
type patterns []string

func (p *patterns) UnmarshalJSON(data []byte) error { return unmarshalList(data, (*[]string)(p)) }

func unmarshalList[T any](data []byte, list *[]T) error {
	if data[0] == '[' {
		return json.Unmarshal(data, list)
	}
	*list = make([]T, 1)
	return json.Unmarshal(data, &(*list)[0])
}

func (p patterns) compile(flags string) *regexp.Regexp {
	var choices []string
	for _, pattern := range p {
		choices = append(choices, strings.NewReplacer(`\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(pattern)))
	}
	return regexp.MustCompile(flags + "^(" + strings.Join(choices, "|") + ")$")
}

// ParsePolicy reads an identity policy.
func ParsePolicy(document []byte) (*Policy, error) {
	var outer struct{ Statement json.RawMessage }
	if err := json.Unmarshal(document, &outer); err != nil {
		return nil, err
	}
	if outer.Statement == nil {
		return nil, errors.New("it has no Statement")
	}
	var written []struct {
		Effect           string
		Action, Resource patterns
	}
	if err := unmarshalList(outer.Statement, &written); err != nil {
		return nil, err
	}
	policy := &Policy{}
	for i, s := range written {
		if (s.Effect != "Allow" && s.Effect != "Deny") || len(s.Action) == 0 || len(s.Resource) == 0 {
			return nil, fmt.Errorf("statement %d needs an Effect of Allow or Deny, an Action and a Resource; NotAction and NotResource are not supported", i+1)
		}
		policy.statements = append(policy.statements, statement{s.Effect == "Deny", s.Action.compile("(?i)"), s.Resource.compile("")})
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

// access holds the policies in force, and what has been asked of them.
type access struct {
	fallback *Policy // for a key with none of its own
	mu       sync.Mutex
	policies map[string]*Policy
	asked    map[string]map[Permission]bool
}

func (a *access) policyOf(accessKeyID string) *Policy {
	if accessKeyID == AdminKeyID {
		return nil
	}
	return cmp.Or(a.policies[accessKeyID], a.fallback)
}

// Enforce holds the calls signed with an access key to a policy; nil lifts it.
func (e *Emulator) Enforce(accessKeyID string, policy *Policy) {
	e.access.mu.Lock()
	defer e.access.mu.Unlock()
	e.access.policies[accessKeyID] = policy
	e.access.asked[accessKeyID] = map[Permission]bool{}
}

// Allows asks an access key's policy, as a call would. It serves tests that
// stand in for further services.
func (e *Emulator) Allows(accessKeyID string, need Permission) bool {
	e.access.mu.Lock()
	defer e.access.mu.Unlock()
	policy := e.access.policyOf(accessKeyID)
	if policy == nil {
		return true
	}
	allowed := policy.Allows(need)
	if asked := e.access.asked[accessKeyID]; asked != nil {
		asked[need] = allowed
	}
	return allowed
}

// Asked lists what an access key has needed since Enforce, and whether it was allowed.
func (e *Emulator) Asked(accessKeyID string) map[Permission]bool {
	e.access.mu.Lock()
	defer e.access.mu.Unlock()
	return maps.Clone(e.access.asked[accessKeyID])
}

// checker is nil for a caller with no policy, whose calls then cost nothing more.
func (e *Emulator) checker(accessKeyID string) func(Permission) bool {
	e.access.mu.Lock()
	defer e.access.mu.Unlock()
	if e.access.policyOf(accessKeyID) == nil {
		return nil
	}
	return func(need Permission) bool { return e.Allows(accessKeyID, need) }
}

// DenyKey closes a KMS key to everybody, or opens it again. The key is named as
// in the KmsMasterKeyId of its queues.
func (e *Emulator) DenyKey(key string, denied bool) { e.sqs.DenyKey(key, denied) }
