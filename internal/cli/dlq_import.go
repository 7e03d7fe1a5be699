package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/dlq/sink"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const damageShown = 10

// importing is one run of dlq import, and its result.
type importing struct {
	*triage
	sending
	file        string
	skipDamaged bool

	letters dlq.Spool[dlq.Letter]
	result  struct {
		DryRun  bool   `json:"dry_run"`
		To      string `json:"to"`
		Damaged int    `json:"damaged"`
		Repeats int    `json:"repeats"`
		dlq.Outcome
	}
}

func newDLQImportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Put the messages of an export or an archive back",
		Long: `Put the messages of an export or an archive back in the dead-letter queue, or
send them to another queue. The output of aws sqs receive-message is read too.

The whole file is checked before anything is sent.`,
		Example: `  sqsward dlq import --queue jobs --file archive.jsonl
  sqsward dlq import --to jobs --file archive.jsonl --cause http-400 --rate 10
  aws s3 cp s3://audit/jobs/dead.jsonl - | sqsward dlq import --queue jobs`,
	}
	var i importing
	i.addFlags(cmd, "the dead-letter queue", 0)
	cmd.Flags().StringVar(&i.file, "file", "", "Read this `file`. By default, standard input.")
	onlyOnce(cmd, "file", "import one file at a time")
	cmd.Flags().BoolVar(&i.skipDamaged, "skip-damaged", false, "Import the rest of a file that has damaged lines.")
	a.addYes(cmd)
	a.addDryRun(cmd)
	return a.triageCommand(cmd, func(ctx context.Context, t *triage) error {
		i.triage = t
		return errors.Join(i.run(ctx), i.letters.Close())
	})
}

func (i *importing) run(ctx context.Context) error {
	if i.cfg.Queue == "" && i.cfg.DLQ == "" {
		i.cfg.Queue = i.to // a destination is all that an import needs
	}
	target, err := i.target(ctx)
	if err != nil {
		return err
	}
	restore := dlq.Restore{Rate: i.rate, Progress: i.showProgress}
	if restore.To, err = i.destination(ctx, target); err != nil {
		return err
	}
	if i.to == "" {
		queue, err := target.dlq(ctx)
		if err != nil {
			return err
		}
		restore.To = dlq.QueueOf(queue)
	}
	if err := i.load(ctx); err != nil {
		return err
	}
	restore.Letters, restore.Count = i.letters.All(), i.letters.Len()
	i.result.To, i.result.Selected, i.result.DryRun = restore.To.Name, restore.Count, i.dryRun
	what := termtext.Plural(restore.Count, "message") + " to " + restore.To.Name
	if i.dryRun {
		return i.print("Would send %s. Nothing was changed.", what)
	}
	// An import deletes nothing, so a script needs no --yes.
	if isTerminal(i.stdin) && restore.Count > 0 {
		if err := i.confirm(ctx, "Send "+what+"?"); err != nil {
			return err
		}
	}
	return i.send(ctx, target, restore)
}

func (i *importing) send(ctx context.Context, target *target, restore dlq.Restore) error {
	if i.to == "" { // elsewhere the messages start afresh
		if err := i.records.open(ctx, i.app, true); err != nil {
			return err
		}
		restore.Store = i.records.store
	}
	restored, err := restore.Run(ctx, target.sqs)
	i.endProgress()
	if i.result.Outcome = restored.Outcome; err != nil && restored.Done == 0 {
		return err
	}
	if restored.RecordErr != nil {
		i.warnf("the failure records were not restored: %v", restored.RecordErr)
	}
	i.warnProblems(restored.Problems, restored.Left())
	if err != nil {
		err = interruption(err)
	}
	if restored.Left() > 0 {
		err = errors.Join(err, troubleErrorf("%s were not sent; a second import would also send the others again", termtext.Plural(restored.Left(), "message")))
	}
	return errors.Join(i.print("Sent %s to %s.", termtext.Plural(restored.Done, "message"), restore.To.Name), err)
}

func (i *importing) print(format string, args ...any) error {
	if i.json {
		return i.printJSON(i.result)
	}
	i.sayf(format, args...)
	return nil
}

// load reads and checks all of the input.
func (i *importing) load(ctx context.Context) error {
	name, input := "standard input", io.NopCloser(i.stdin)
	switch {
	case sink.IsS3(i.file):
		return usageErrorf("--file must be on this machine; download it, or leave out --file and pipe it in from aws s3 cp")
	case i.file != "" && i.file != "-":
		file, err := os.Open(i.file)
		if err != nil {
			return usageError(err)
		}
		name, input = i.file, file
	case isTerminal(i.stdin):
		return usageErrorf("name a file with --file, or pipe one in")
	}
	damage, err := i.collect(ctx, input)
	if err = errors.Join(err, input.Close()); err != nil {
		return fmt.Errorf("%s: %w", name, interruption(err))
	}
	if i.result.Damaged > len(damage) {
		damage = append(damage, fmt.Sprintf("and %s more", termtext.Count(i.result.Damaged-len(damage))))
	}
	if len(damage) > 0 && !i.skipDamaged {
		return fmt.Errorf("%s is damaged, and nothing was sent:\n  %s\nrepair it, or pass --skip-damaged to import the rest", name, strings.Join(damage, "\n  "))
	}
	if i.warnAll(damage); i.letters.Len() == 0 {
		i.warnf("%s holds no message to import", name)
	}
	if i.result.Repeats > 0 {
		i.notef("Left out %s of a message that is earlier in the file.", termtext.Plural(i.result.Repeats, "repeat"))
	}
	return nil
}

func (i *importing) collect(ctx context.Context, input io.Reader) (damage []string, _ error) {
	keep, warnings := i.selection.Filter(ctx, func(l dlq.Letter) error { return i.letters.Add(l, time.Time{}) })
	seen := map[[sha256.Size]byte]bool{}
	for l, err := range archive.Read(input) {
		if _, damaged := errors.AsType[*archive.Damage](err); damaged && ctx.Err() == nil {
			if i.result.Damaged++; len(damage) < damageShown {
				damage = append(damage, termtext.Line(err.Error()))
			}
			continue
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		// A receive loop, or a discard that was killed and run again, writes a message twice.
		content, _ := json.Marshal(l.Message) // strings and bytes always encode
		digest := sha256.Sum256(append(content, l.ID...))
		if seen[digest] && l.ID != "" {
			i.result.Repeats++
			continue
		}
		seen[digest] = true
		if err := keep(l); err != nil {
			return nil, err
		}
	}
	i.warnAll(warnings())
	return damage, nil
}
