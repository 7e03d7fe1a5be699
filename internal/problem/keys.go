package problem

import "fmt"

var keyHints = map[Hint]string{
	NameQueue:    ": set the key queue, or SQSWARD_QUEUE",
	NameSource:   ": name the source with the key queue",
	CheckDLQ:     "; check the key dlq",
	SetHandler:   ": set Handler in service.Options, or add the queue's name to Handlers",
	OtherAddress: "; choose another address",
	MakePolicy:   ": run sqsward setup, or set allow_no_dlq",
	MakeDLQ:      ": run sqsward setup, or name one with the key dlq",
	AwaitRedrive: "; wait for it to end, or run sqsward redrive cancel",
}

// InKeys words the hints in err for a Go program, which has a configuration but no flags.
func InKeys(err error) error {
	if err == nil {
		return nil
	}
	return Reword(err, func(e *Error) string {
		switch e.Hint {
		case ChooseQueue:
			return fmt.Sprintf("%s: choose one of %s", e, e.Subject)
		case UseSource:
			return fmt.Sprintf("%s: name its source, %s", e, e.Subject)
		}
		return e.Error() + keyHints[e.Hint]
	})
}
