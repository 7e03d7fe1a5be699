package problem

import (
	"cmp"
	"strings"
)

// Hint is a way out: the words that follow an error's own, for each front end.
//
// In them, {subject} is the error's Subject. The command line also fills in {queue} and
// {dlq}, the flags that reach the error's queues, {store}, those that reach the store,
// and {setup}, the advice for a queue that has no dead-letter queue.
type Hint struct {
	Flags string // on the command line
	Keys  string // for a Go program, which has a configuration but no flags
	Page  string // in the console, if it differs from Flags; "." is none
}

// NoHint is the zero Hint.
var NoHint Hint

// The hints about AWS and the configuration.
var (
	SetRegion       = Hint{Flags: ": pass --region, set AWS_REGION, or give the queue's URL", Keys: ": set the key region or AWS_REGION, or give the queue's URL"}
	FindProfile     = Hint{Flags: ": check --profile and AWS_PROFILE, or run aws configure --profile {subject}", Keys: ": check the key profile and AWS_PROFILE"}
	FindCredentials = Hint{Flags: ", or pass --profile"}
	CheckProfile    = Hint{Flags: ", or check --profile"}
	OwnersProfile   = Hint{Flags: "; choose that account's --profile"}
	CheckEndpoint   = Hint{Flags: ": check the network, --region and --endpoint-url", Keys: ": check the network, and the keys region and endpoint_url"}
	PrintPolicy     = Hint{Flags: "; sqsward setup --emit iam prints one", Keys: "; sqsward setup can print one, as its help explains"}
	ChooseConfig    = Hint{Flags: ", or choose with --config"}
	SetHandler      = Hint{Flags: ": pass --http URL or -- COMMAND, or put handler in sqsward.yaml", Keys: ": set Handler in service.Options, or add the queue's name to Handlers"}
	OtherAddress    = Hint{Flags: "; choose another address with --listen", Keys: "; choose another address"}
	CheckListen     = Hint{Flags: "; check --listen"}
)

// The hints about which queues are meant, and how they are set up.
var (
	// The Subject of ChooseQueue lists the source queues, and its DLQ those without a source.
	ChooseQueue       = Hint{Keys: ": name one of {subject}"}
	NameQueue         = Hint{Flags: ": pass --queue, set SQSWARD_QUEUE, or put queue in sqsward.yaml", Keys: ": set the key queue, or SQSWARD_QUEUE"}
	NameSource        = Hint{Flags: ": name the source with --queue", Keys: ": name the source with the key queue"}
	UseSource         = Hint{Flags: ", and --queue means the source: pass --queue {subject}", Keys: ": name its source, {subject}"}
	FindQueue         = Hint{Flags: ": check the name, --region, --profile and the IAM policy, or make it with sqsward setup", Keys: ": check the name, the Region and the IAM policy, or make it with sqsward setup"}
	MakeQueue         = Hint{Flags: ": check the name, --region, --profile and the IAM policy, or run sqsward setup {queue}", Keys: FindQueue.Keys}
	LinkDLQ           = Hint{Flags: ": {setup}"}
	MakeDLQ           = Hint{Flags: ": {setup}, or name one with --dlq", Keys: ": if it is one itself, name it with the key dlq, and otherwise run sqsward setup"}
	MakePolicy        = Hint{Flags: ": {setup}, or pass --allow-no-dlq", Keys: ": unless it is a dead-letter queue itself, run sqsward setup, or set allow_no_dlq"}
	CheckDLQ          = Hint{Flags: "; check --dlq", Keys: "; check the key dlq"}
	OtherDLQ          = Hint{Flags: "; name another with --dlq"} // the Subject is a name that would do, if one is known
	KeepDLQ           = Hint{Flags: ": leave --dlq out, or pass it to sqsward setup"}
	RaiseDLQRetention = Hint{Flags: "; raise --dlq-retention"}
	EmitOneQueue      = Hint{Flags: "; emit one queue at a time with --queue"}
	SkipAlarms        = Hint{Flags: " (pass --no-alarms to skip the alarms)"}
	ApplyAlarms       = Hint{Flags: " with sqsward alarms apply {queue}"}
	SetUpSource       = Hint{Flags: ": add --queue with the source's name; or, if it has no source and only needs alarms, run sqsward alarms apply {queue}"}
)

// The hints about messages. The errors of FixField and ImportInRegion start with the name of a request's field.
var (
	FixField         = Hint{Page: "."}
	ImportInRegion   = Hint{Flags: "; export them, then import with --region {subject}"}
	SetGroup         = Hint{Flags: ": pass --group"}
	DropDelay        = Hint{Flags: ": leave out --delay, or set a delay on the queue"}
	SendWhole        = Hint{Flags: ", or pass --whole to send it as one"}
	AllowChained     = Hint{Flags: "; pass --allow-chained to accept that", Keys: "; set AllowChained in the selection to accept that", Page: "."}
	AwaitRedrive     = Hint{Flags: "; wait for it to end, or run sqsward redrive cancel {dlq}", Keys: "; wait for it to end, or run sqsward redrive cancel", Page: "; wait for it to end, or cancel it on the Redrive tab"}
	SeeHistory       = Hint{Flags: "; to see what became of it, run sqsward history {subject}{store}"}
	ChooseSource     = Hint{Flags: "; pass --source {subject}, or --source for each queue that you mean", Keys: "; set Sources in the selection", Page: "; choose one source in the search, or tick the messages"}
	UsePayload       = Hint{Flags: "; pass --payload to work on the message inside it", Keys: "; set Payload in the selection to work on the message inside it", Page: `; tick "Inside the envelope" to work on the message in it`}
	UseCondition     = Hint{Flags: "; select messages with --where", Page: "; select messages with a condition in the search"}
	UseEditCommand   = Hint{Flags: "; --edit-command can make such a change", Page: "; edit one message by hand to make such a change"}
	NameFunction     = Hint{Flags: "; pass --to lambda:NAME", Keys: "; set To to lambda:NAME", Page: `; put lambda:NAME in "Send to"`}
	NameDestination  = Hint{Flags: " with --to QUEUE", Keys: " in To", Page: ` in "Send to"`}
	OtherDestination = Hint{Flags: "; leave out --to, or name another queue", Keys: "; leave To empty, or name another queue", Page: `; leave "Send to" empty, or name another queue`}
	Overwrite        = Hint{Flags: "; name another, or pass --overwrite"}
	OtherArchive     = Hint{Flags: "; name another file with --archive", Keys: "; name another file in Archive"}
	SkipDamaged      = Hint{Flags: "\nrepair it, or pass --skip-damaged to import the rest"}
	ImportAgain      = Hint{Flags: "; pass --again to send them all regardless"}
	EraseFile        = Hint{Flags: "; pass --file {subject} to erase from it too", Keys: "; add it to Files"}
	ChooseWorkflow   = Hint{
		Flags: "; replay it unedited, or pass --workflows restart to undo its steps and start afresh, or --workflows resume to go on regardless",
		Keys:  `; replay it unedited, or set Workflows to "restart" or "resume"`,
		Page:  `; replay it unedited, or choose what happens to "Half-finished workflows"`,
	}
)

// InKeys words the hints in err for a Go program.
func InKeys(err error) error {
	if err == nil {
		return nil
	}
	return Reword(err, func(e *Error) string {
		return e.Error() + strings.ReplaceAll(e.Hint.Keys, "{subject}", cmp.Or(e.Subject, e.DLQ))
	})
}
