package ops

import (
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/provision"
)

var functionName = regexp.MustCompile(`^[\w-]{1,64}(:[\w$.-]{1,128})?$`)

// namesFunction reports whether the destination is lambda:NAME or a Lambda ARN.
func (s Sending) namesFunction() bool {
	parsed, _ := arn.Parse(strings.TrimSpace(s.To))
	return parsed.Service == "lambda" || strings.HasPrefix(strings.TrimSpace(s.To), "lambda:")
}

// function is the function that the destination names, and what to call it.
func (s Sending) function(from *target.Queue) (*dlq.Function, dlq.Queue, error) {
	cfg := from.AWS.Copy()
	given := strings.TrimPrefix(strings.TrimSpace(s.To), "lambda:")
	name := given
	if parsed, err := arn.Parse(given); err == nil && parsed.Service == "lambda" && parsed.Region != "" {
		cfg.Region = parsed.Region
		if rest, ok := strings.CutPrefix(parsed.Resource, "function:"); ok {
			name = rest
		} else {
			name = ""
		}
	}
	if !functionName.MatchString(name) {
		return nil, dlq.Queue{}, problem.Hintf(problem.FixField, "to: %q names no function; write lambda:NAME, lambda:NAME:ALIAS or a function's ARN", s.To)
	}
	return dlq.NewFunction(cfg, given), dlq.Queue{Name: "lambda:" + name}, s.checkRate()
}

// aim points a replay at the queue or the function that is named, if any.
func (s Sending) aim(ctx context.Context, replay *dlq.Replay, from *target.Queue) (err error) {
	if s.namesFunction() {
		replay.Function, replay.To, err = s.function(from)
	} else {
		replay.To, err = s.destination(ctx, from)
	}
	return err
}

// allowReplayTo adds to policies what a replay to these functions needs.
func allowReplayTo(policies *provision.Policies, functionARNs []string) error {
	for _, function := range functionARNs {
		if parsed, _ := arn.Parse(function); parsed.Service != "lambda" || !strings.HasPrefix(parsed.Resource, "function:") {
			return problem.Hintf(problem.FixField, "function takes an ARN such as arn:aws:lambda:REGION:ACCOUNT:function:NAME, not %q", function)
		}
	}
	policies.AllowInvoking(functionARNs...)
	return nil
}
