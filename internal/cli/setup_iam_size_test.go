package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/setup/provision"
)

func manyQueues(n int) string {
	settings := "alarms: {subscribe: ['+15550100']}\nqueues:\n"
	for i := range n {
		settings += fmt.Sprintf("  - queue: production-order-events-%d\n", i)
	}
	return settings
}

// enforceable checks a policy's size, as IAM would, and reads it.
func enforceable(t *testing.T, policy provision.Policy) *emulator.Policy {
	t.Helper()
	document, _ := json.Marshal(policy)
	if len(document) > 6144 {
		t.Errorf("a policy has %d characters", len(document))
	}
	parsed, err := emulator.ParsePolicy(document)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestPoliciesOfSevenQueuesFitAndWork(t *testing.T) {
	inEmptyAccount(t, manyQueues(7), func(t *testing.T, env *emulatortest.Env, sh *shell) {
		sh.ok("setup", "--no-alarms")
		var policies provision.Policies
		sh.ok("setup", "--emit", "iam").wantStderr("names each queue's alarms with a *").decode(&policies)
		enforceable(t, policies.Worker)
		env.Enforce(emulator.AccessKeyID, enforceable(t, policies.Setup))
		sh.ok("alarms", "apply")
		env.Enforce(emulator.AccessKeyID, enforceable(t, policies.Operator))
		sh.ok("alarms", "test")
	})
}

func TestPolicyThatCannotFitIsAlsoGivenInParts(t *testing.T) {
	inEmptyAccount(t, manyQueues(30), func(t *testing.T, _ *emulatortest.Env, sh *shell) {
		var policies provision.Policies
		sh.ok("setup", "--emit", "iam").wantStderr("jq '.parts.operator[0]'").decode(&policies)
		grants := func(policies ...provision.Policy) (all []string) {
			for _, policy := range policies {
				for _, s := range policy.Statement {
					for _, resource := range s.Resource {
						all = append(all, fmt.Sprint(s.Action, resource, s.Condition))
					}
				}
			}
			return all
		}
		for role, whole := range map[string]provision.Policy{"operator": policies.Operator, "setup": policies.Setup} {
			for _, part := range policies.Parts[role] {
				enforceable(t, part)
			}
			if !slices.Equal(grants(policies.Parts[role]...), grants(whole)) {
				t.Errorf("the parts of %s do not add up to the whole", role)
			}
		}
	})
}
