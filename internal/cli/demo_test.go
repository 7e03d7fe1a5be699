package cli

import (
	"testing"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

func TestDemoOnAnAccountMakesNothingUnasked(t *testing.T) {
	env := emulatortest.Start(t, emulator.Options{})
	sh := newShell(t, env.AWSConfig())
	sh.ok("demo", "--aws", "--dry-run").wantStdout("account 000000000000 in us-east-1", "2 SQS queues", "cent", "nothing was made")
	sh.run("demo", "--aws").wantCode(exitUsage).wantStderr("--yes")
	sh.terminal, sh.stdin = true, "n\n"
	sh.run("demo", "--aws").wantCode(exitFailed).wantStderr("Make them in account 000000000000", "not confirmed")
	if calls := env.Calls(); len(calls) != 1 || calls["GetCallerIdentity"] != 3 {
		t.Errorf("calls: %v", calls)
	}
}
