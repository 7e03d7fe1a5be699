package emulator

import (
	"cmp"
	"maps"
	"sync"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// AdminKeyID is the access key that no policy applies to.
const AdminKeyID = "admin"

// Permission is an action on a resource.
type Permission = wire.Permission

// Policy is an IAM policy's actions and resources. Conditions count as met.
type Policy = wire.Policy

// ParsePolicy reads an identity policy.
func ParsePolicy(document []byte) (*Policy, error) { return wire.ParsePolicy(document) }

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
