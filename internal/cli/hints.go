package cli

import (
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// explain puts the hints and the AWS errors in err in the command line's words.
func (a *app) explain(err error) error {
	// The second pass words the hints that explaining an AWS error adds.
	return problem.Reword(awsenv.Explain(problem.Reword(err, a.word)), a.word)
}

func (a *app) word(e *problem.Error) string {
	text, hint, ref := e.Error(), e.Hint.Flags, ops.Ref{Queue: e.Queue, DLQ: e.DLQ}
	switch {
	case e.Hint == problem.FixField, e.Hint == problem.ImportInRegion:
		text = "--" + text
	case e.Hint == problem.ChooseQueue:
		var choices []string
		if e.Subject != "" {
			choices = append(choices, "one of "+e.Subject+" with --queue")
		}
		if e.DLQ != "" {
			choices = append(choices, "one of "+e.DLQ+" with --dlq")
		}
		return text + ": choose " + strings.Join(choices, ", or ")
	case e.Hint == problem.UseSource && e.DLQ != "":
		hint += ", or --dlq " + e.DLQ
	case e.Hint == problem.OtherDLQ && e.Subject != "":
		hint = "; try --dlq {subject}"
	case strings.Contains(hint, "{setup}") && namedLikeDLQ(ref.Queue):
		hint = ": {setup}" // and no other way out, which would take it for a source
	}
	return text + strings.NewReplacer("{subject}", termtext.ShellWord(e.Subject), "{queue}", a.selector(ref),
		"{dlq}", a.dlqSelector(ref), "{store}", a.storeFlags(), "{setup}", a.adviseOnNoDLQ(ref)).Replace(hint)
}

func namedLikeDLQ(queue string) bool {
	address, _ := queueinfo.Parse(queue)
	return address.NamedLikeDLQ()
}

// adviseOnNoDLQ does not advise a dead-letter queue for what looks like one, as
// looking at its messages would then move them on.
func (a *app) adviseOnNoDLQ(ref ops.Ref) string {
	if namedLikeDLQ(ref.Queue) {
		return "its name suggests that it is a dead-letter queue itself, so see sqsward status " + a.selector(ops.Ref{DLQ: ref.Queue})
	}
	return "run sqsward setup " + a.selector(ref)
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

// dlqSelector also reaches the same store, and the same dead-letter queue, which
// need not be the one in the source's policy.
func (a *app) dlqSelector(ref ops.Ref) string {
	if ref.Queue == "" || ref.DLQ == "" {
		return a.selector(ref) + a.storeFlag()
	}
	return a.selector(ref) + " " + flagToPaste("--dlq", ref.DLQ) + a.storeFlag()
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

func flagToPaste(name, value string) string { return name + " " + termtext.ShellWord(value) }
