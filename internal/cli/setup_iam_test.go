package cli

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/setup/provision"
)

// wantExactly checks that a policy allows all that was needed, and no action that was not.
func wantExactly(t *testing.T, role string, policy provision.Policy, needed map[permission]bool) {
	t.Helper()
	used := map[string]bool{}
	for need := range needed {
		allowed := false
		for _, s := range policy.Statement {
			if slices.Contains(s.Action, need.action) && slices.ContainsFunc(s.Resource, func(pattern string) bool {
				matched, _ := path.Match(pattern, need.resource)
				return matched && (pattern == "*") == (need.resource == "*")
			}) {
				allowed, used[s.Sid+" "+need.action] = true, true
			}
		}
		if !allowed {
			t.Errorf("%s needs %s on %s", role, need.action, need.resource)
		}
	}
	for _, s := range policy.Statement {
		for _, action := range s.Action {
			if !used[s.Sid+" "+action] {
				t.Errorf("%s never used %s of statement %s", role, action, s.Sid)
			}
		}
	}
}

func TestIAMPoliciesAllowExactlyTheCallsThatCommandsMake(t *testing.T) {
	const settings = `
queue: jobs
setup: {kms_key: "` + auditKey + `", max_receives: 2}
alarms: {subscribe: ["+15550100"]}
body: {s3_pointers: {buckets: [bodies]}}
notify: {sns: {topic_arn: "arn:aws:sns` + auditScope + `sqsward-jobs-dlq"}}
telemetry: {cloudwatch: {mode: api}}`
	const pointer = `["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"bodies","s3Key":"k"}]`
	handler := newEndpoint(t)

	inEmptyAccount(t, settings, func(t *testing.T, env *emulatortest.Env, sh *shell) {
		env.EnterSMSSandbox("+15550100")
		calls := &audit{needed: map[permission]bool{}}
		sh.aws, sh.env = calls.watch(sh.aws), append(sh.env, "SQSWARD_STORE_URL=dynamodb://store")
		needs := map[string]map[permission]bool{"setup": {}, "worker": {}, "operator": {}}
		as := func(role string, commands ...string) {
			t.Helper()
			calls.take()
			for _, command := range commands {
				sh.ok(strings.Fields(command)...)
			}
			maps.Copy(needs[role], calls.take())
		}
		archive := filepath.Join(sh.dir, "archive.jsonl")

		as("setup", "setup", "setup --visibility 1m", "alarms apply --topic arn:aws:sns"+auditScope+"sqsward-jobs-dlq")
		var policies provision.Policies
		sh.ok("setup", "--emit", "iam").decode(&policies)

		sh.stdin = strings.Join([]string{"fine", pointer, "400 a", "400 b", "400 c", "500 0", "500 0"}, "\n")
		as("operator", "send")
		as("worker", "work --until-empty --http "+handler.URL)
		as("operator", "status", "status --all", "doctor", "alarms status", "alarms test", "notify test",
			"dlq summary", "dlq list", "dlq export --file "+archive+".copy", "dlq replay --yes --limit 1",
			"dlq discard --yes --limit 1 --file "+archive, "dlq import --yes --file "+archive)
		sh.stdin = `{"version":1,"body":"has a record","record":{"attempts":[{"cause":"timeout"}]}}`
		as("operator", "dlq import")
		if _, err := env.DeadLetter("jobs", emulatortest.Numbered(100)...); err != nil {
			t.Fatal(err)
		}
		as("operator", "redrive start --yes --detach --rate 1", "redrive status", "redrive cancel")
		as("setup", "alarms delete")

		wantExactly(t, "setup", policies.Setup, needs["setup"])
		wantExactly(t, "worker", policies.Worker, needs["worker"])
		wantExactly(t, "operator", policies.Operator, needs["operator"])
	})
}
