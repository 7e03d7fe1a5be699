package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

// Account makes the server a real account: it costs money, and its counts and alarms lag.
type Account struct {
	// Confirm returns nil if the user agrees. Nothing is made before that.
	Confirm func(ctx context.Context, question string) error
	// DryRun stops after saying what would be made.
	DryRun bool
	// Minute is how stale a count can be, and the period of the metrics.
	Minute time.Duration
}

// pace is how long the story waits for things.
type pace struct {
	patience      time.Duration // for what must happen; only a failing demo waits this long
	alarmPatience time.Duration
	alarmsMust    bool          // an alarm that outlasts the patience is a failure
	glance        time.Duration // between two looks
	countLag      time.Duration // how long counts must stand still to be believed
}

func paceOf(config Config) pace {
	const patience, glance = 90 * time.Second, 100 * time.Millisecond
	switch {
	case config.Account != nil:
		minute := config.Account.Minute
		// A queue's first metrics can be 15 minutes late.
		return pace{patience + 5*minute, 20 * minute, true, minute / 30, minute + minute/6}
	case config.Server != nil: // its alarms may never fire, and a real minute would not fit
		return pace{patience, 2 * time.Second, false, glance, 0}
	}
	return pace{patience, patience, true, glance, 0}
}

// settle is a redrive's --settle: what is asked for, after the counts have caught up.
func (p pace) settle(d time.Duration) string {
	return (d + p.countLag).Round(time.Millisecond).String()
}

// offer says what will be made where, and asks. It reports false for a dry run.
func (s *show) offer(ctx context.Context) (goOn bool, err error) {
	caller, err := sts.NewFromConfig(s.aws).GetCallerIdentity(ctx, nil)
	if err != nil {
		return false, err
	}
	place := fmt.Sprintf("account %s in %s", termtext.Line(aws.ToString(caller.Account)), s.aws.Region)
	if s.aws.BaseEndpoint != nil {
		place += ", at " + *s.aws.BaseEndpoint
	}
	s.heading("The demo on %s", place)
	s.say("It makes these as %s, and removes them at the end, also after one Ctrl-C:", termtext.Line(aws.ToString(caller.Arn)))
	s.print("     2 SQS queues          " + s.queue + " and " + s.dlq())
	s.print("     5 CloudWatch alarms   sqsward-" + s.queue + "-*")
	s.print("     1 dashboard           sqsward-" + s.queue + "-" + s.aws.Region)
	s.print("     1 SNS topic           sqsward-" + s.dlq() + ", with no subscriber")
	s.say("It takes 10 to 30 minutes, mostly waiting for SQS's counts and CloudWatch. That is a few thousand " +
		"requests and under an hour of alarms, which should cost about one US cent or less.")
	if s.account.DryRun {
		s.say("Dry run: nothing was made.")
		return false, nil
	}
	return true, s.account.Confirm(ctx, "Make them in "+place+"?")
}

// awaitSettings waits out the minute that a queue's new attributes can take to
// spread. Until then SQS might not dead-letter.
func (s *show) awaitSettings(ctx context.Context) error {
	if s.account == nil {
		return nil
	}
	s.say("Waiting %s for the queues' settings to take effect.", termtext.Duration(s.account.Minute))
	return smithytime.SleepWithContext(ctx, s.account.Minute)
}
