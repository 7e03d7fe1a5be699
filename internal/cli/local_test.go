package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

func signedAs(accessKeyID string) aws.Config {
	return aws.Config{Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider(accessKeyID, "test", "")}
}

func startLocal(sh *shell, flags ...string) (local *job, endpoint string) {
	local = sh.start(append([]string{"local", "--listen", "0"}, flags...)...)
	for local.stdout.String() == "" {
		select {
		case <-local.done:
			sh.t.Fatalf("local ended: %s", local.stderr.String())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return local, strings.TrimSpace(strings.TrimPrefix(local.stdout.String(), "Listening on "))
}

func TestLocalHoldsAllButTheAdminToAPolicy(t *testing.T) {
	sh := newShell(t, signedAs("admin"))
	file := filepath.Join(sh.dir, "policy.json")
	save := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save(`{"worker": {"Statement": []}}`)
	sh.run("local", "--listen", "0", "--policy", file).wantCode(exitUsage).wantStderr("jq .worker")

	save("\ufeff" + `{"Statement": [{"Effect": "Allow", "Action": "sqs:Get*", "Resource": "*"}]}` + "\r\n")
	_, endpoint := startLocal(sh, "--policy", file)
	sh.ok("setup", "--endpoint-url", endpoint, "--queue", "jobs")
	sh.aws = signedAs("someone")
	sh.run("send", "--endpoint-url", endpoint, "--queue", "jobs", "hello").wantCode(exitFailed).wantStderr("allow sqs:SendMessage on jobs")
}

func TestLocalServesOtherCommandsUntilInterrupted(t *testing.T) {
	cfg := signedAs("test")
	sh := newShell(t, cfg)
	local, endpoint := startLocal(sh)
	cfg.BaseEndpoint = &endpoint
	if _, err := sqs.NewFromConfig(cfg).CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("jobs")}); err != nil {
		t.Fatal(err)
	}
	sh.ok("send", "--endpoint-url", endpoint, "--queue", "jobs", "hello").wantStdout("Sent 1 message")
	sh.run("local", "--listen", strings.TrimPrefix(endpoint, "http://")).wantCode(exitFailed).wantStderr("is in use")
	sh.run("local", "--listen", "127.0.0.1:99999").wantCode(exitUsage).wantStderr("is not an address")
	local.interrupt().wantCode(exitDone).wantStdout("http://127.0.0.1:")
}
