package cli

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

// tableRegions notes the Region for which each DynamoDB call is signed.
type tableRegions struct {
	aws.HTTPClient
	seen sync.Map
}

func (c *tableRegions) Do(r *http.Request) (*http.Response, error) {
	if scope, _, found := strings.Cut(r.Header.Get("Authorization"), "/dynamodb/"); found {
		c.seen.Store(scope[strings.LastIndexByte(scope, '/')+1:], true)
	}
	return c.HTTPClient.Do(r)
}

func TestEveryCommandFindsTheTableInTheConfiguredRegion(t *testing.T) {
	const home = "eu-north-1"
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, app *endpoint) {
		q := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 2})
		q.Send("good")
		q.DLQ.Send("dead")
		sh.aws.Region = home
		sh.env = append(sh.env, "SQSWARD_STORE_URL=dynamodb://store", "SQSWARD_QUEUE=arn:aws:sqs:"+emulator.Region+":"+emulator.Account+":jobs")
		sh.env = append(sh.env, "SQSWARD_IDEMPOTENCY_ATTRIBUTE=key")
		for _, args := range [][]string{
			{"setup", "--no-alarms", "--dry-run"}, {"doctor"}, {"dlq", "summary"},
			{"redrive", "start", "--canary", "1", "--settle", "1s", "--yes"},
			{"work", "--http", app.URL, "--until-empty"},
		} {
			calls := &tableRegions{HTTPClient: &cannedServices{Emulator: emu.Emulator}}
			sh.aws.HTTPClient = calls
			result := sh.run(args...)
			var regions []string
			for region := range calls.seen.Range {
				regions = append(regions, region.(string))
			}
			if len(regions) != 1 || regions[0] != home {
				t.Errorf("%s looked for the table in %q, want %s\n%s", args, regions, home, result.stderr)
			}
		}
		sh.ok("setup", "--emit", "iam").wantStdout("arn:aws:dynamodb:"+home+":", "arn:aws:sqs:"+emulator.Region+":")
	})
}
