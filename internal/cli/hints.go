package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/plan"
)

// explain puts the hints and the AWS errors in err in the command line's words.
func (a *app) explain(err error) error { return awsenv.Explain(problem.Reword(err, a.word)) }

var fixedHints = map[problem.Hint]string{
	problem.NameQueue:        ": pass --queue, set SQSWARD_QUEUE, or put queue in sqsward.yaml",
	problem.NameSource:       ": name the source with --queue",
	problem.CheckDLQ:         "; check --dlq",
	problem.AllowChained:     "; pass --allow-chained to accept that",
	problem.Overwrite:        "; name another, or pass --overwrite",
	problem.SkipDamaged:      "\nrepair it, or pass --skip-damaged to import the rest",
	problem.UsePayload:       "; pass --payload to work on the message inside it",
	problem.UseCondition:     "; select messages with --where",
	problem.UseEditCommand:   "; --edit-command can make such a change",
	problem.OtherDestination: "; leave out --to, or name another queue",
	problem.SetHandler:       ": pass --http URL or -- COMMAND, or put handler in sqsward.yaml",
	problem.OtherAddress:     "; choose another address with --listen",
}

func (a *app) word(e *problem.Error) string {
	ref := ops.Ref{Queue: e.Queue, DLQ: e.DLQ}
	switch e.Hint {
	case problem.FixField:
		return "--" + e.Error()
	case problem.ChooseQueue:
		return fmt.Sprintf("%s: choose one of %s with --queue", e, e.Subject)
	case problem.UseSource:
		return fmt.Sprintf("%s: pass --queue %s, or --dlq %s", plan.NamedDLQ(e.Queue), e.Subject, e.Queue)
	case problem.MakeDLQ:
		return fmt.Sprintf("%s: run sqsward setup %s, or name one with --dlq", e, a.selector(ref))
	case problem.MakePolicy:
		return fmt.Sprintf("%s: run sqsward setup %s, or pass --allow-no-dlq", e, a.selector(ref))
	case problem.AwaitRedrive:
		return fmt.Sprintf("%s; wait for it to end, or run sqsward redrive cancel %s", e, a.dlqSelector(ref))
	case problem.ImportInRegion:
		return fmt.Sprintf("--%s; export them, then import with --region %s", e, e.Subject)
	}
	return e.Error() + fixedHints[e.Hint]
}

// selector is the flags by which a suggested command reaches the same queue as
// this run. With the bare name, a pasted setup could make a queue in another
// Region or account.
func (a *app) selector(ref ops.Ref) string {
	if ref.Queue == "" {
		return flagToPaste("--dlq", ref.DLQ) + a.whereFlags()
	}
	return flagToPaste("--queue", ref.Queue) + a.whereFlags()
}

// dlqSelector also reaches the same dead-letter queue, which need not be the
// one in the source's policy.
func (a *app) dlqSelector(ref ops.Ref) string {
	if ref.Queue == "" || ref.DLQ == "" {
		return a.selector(ref)
	}
	return a.selector(ref) + " " + flagToPaste("--dlq", ref.DLQ)
}

// whereFlags repeats the flags that chose the account, Region and server, each after a space.
func (a *app) whereFlags() (flags string) {
	if a.configFile != "" {
		flags = " " + flagToPaste("--config", a.configFile)
	}
	for _, flag := range a.overrides {
		if slices.Contains([]string{"region", "profile", "endpoint_url"}, flag.Key) {
			flags += " " + flagToPaste(flag.Name, flag.Values[len(flag.Values)-1])
		}
	}
	return flags
}

var plainWord = regexp.MustCompile(`^[\w./:@+=,-]+$`)

func flagToPaste(name, value string) string {
	if !plainWord.MatchString(value) {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return name + " " + value
}
