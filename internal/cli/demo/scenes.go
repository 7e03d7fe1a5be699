package demo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	exitDone    = 0
	exitTrouble = 3
	canary      = 3
)

// scene is one step of the story. It fails if what it tells did not happen.
type scene struct {
	title string
	play  func(*show, context.Context) error
}

var scenes = []scene{
	{"Make a queue, its dead-letter queue and its alarms", (*show).setUp},
	{"Send orders to a shop that has bugs", (*show).send},
	{"Work through them", (*show).work},
	{"The alarm goes off", (*show).raiseAlarm},
	{"Ask why they failed", (*show).summarise},
	{"Redrive too early", (*show).redriveTooEarly},
	{"Deploy the fix, and heal", (*show).heal},
}

func (s *show) setUp(ctx context.Context) error {
	command := s.command("setup", "--queue", s.queue, "--max-receives", strconv.Itoa(maxReceives))
	switch {
	case s.embedded: // another server might really send the e-mail
		command.Args = append(command.Args, "--subscribe", "oncall@example.com")
	case !s.hasAlarms:
		command.Args = append(command.Args, "--no-alarms")
	}
	if _, err := s.run(ctx, exitDone, command); err != nil {
		return err
	}
	if err := s.awaitSettings(ctx); err != nil {
		return err
	}
	return s.surveyQueues(ctx)
}

func (s *show) send(ctx context.Context) error {
	s.say("The shop is an HTTP server in this process. How it answers depends on the order:")
	var orders strings.Builder
	for _, k := range kinds {
		s.print(fmt.Sprintf("     %2d %-8s  %s", k.count, k.name, k.answer))
		for range k.count {
			fmt.Fprintln(&orders, s.shop.newOrder(k.country).body())
		}
	}
	command := s.command("send", "--queue", s.queue)
	command.Stdin = strings.NewReader(orders.String())
	_, err := s.run(ctx, exitDone, command)
	return err
}

func (s *show) work(ctx context.Context) (err error) {
	s.say("Here is what the worker logs for one order of each kind that fails.")
	s.startWorker(ctx)
	if s.dead, err = s.awaitRest(ctx, doomed(math.MaxInt)); err != nil {
		return err
	}
	s.worker.quiet.Store(true)
	if !s.countsReceives {
		s.caveat("This server does not report receive counts as SQS does, so the tries above are not those of AWS, and go unchecked.")
		s.gaps = append(s.gaps, "the number of tries")
		return nil
	}
	for _, k := range kinds {
		wantSuccesses, fate := 1, "handled"
		if k.cause != "" {
			wantSuccesses, fate = 0, "dead-lettered"
		}
		if err := errors.Join(s.shop.wantCalls(k, true, wantSuccesses), s.shop.wantCalls(k, false, k.calls-wantSuccesses)); err != nil {
			return err
		}
		s.confirm("%2d %-8s  %s after %s", k.count, k.name, fate, termtext.Plural(k.calls, "call"))
	}
	s.say("A 429 is not the order's fault, so it uses none of the %d tries.", maxReceives)
	return s.wantDead(ctx, doomed(math.MaxInt))
}

func (s *show) raiseAlarm(ctx context.Context) error {
	if !s.hasAlarms {
		s.caveat("This server does not support CloudWatch calls, so there is no alarm.")
		s.gaps = append(s.gaps, "alarms")
		return nil
	}
	state, fired, err := s.awaitAlarm(ctx, "ALARM")
	if err != nil {
		return err
	}
	if s.alarmFired = fired; !fired {
		s.caveat("%s exists, but is still %s after %v. Some servers, such as moto, never evaluate alarms; others take minutes.",
			s.alarm(), termtext.Line(state), s.alarmPatience)
		s.gaps = append(s.gaps, "an alarm going off")
		return nil
	}
	if _, err := s.run(ctx, exitDone, s.command("alarms", "status", "--queue", s.queue)); err != nil {
		return err
	}
	s.confirm("It is in ALARM. On AWS that takes a minute or more, and SNS then tells a person.")
	return nil
}

func (s *show) summarise(ctx context.Context) error {
	s.say("SQS keeps no reason for a dead letter. The worker has recorded one for each.")
	output, err := s.run(ctx, exitDone, s.command("dlq", "summary", "--queue", s.queue))
	if err != nil {
		return err
	}
	rows := slices.Collect(strings.Lines(output))
	for _, k := range kinds {
		if k.cause != "" && !slices.ContainsFunc(rows, func(row string) bool {
			cells := strings.Fields(row)
			return slices.Contains(cells, k.cause) && slices.Contains(cells, strconv.Itoa(k.count))
		}) {
			return fmt.Errorf("the summary does not show %d with the cause %s", k.count, k.cause)
		}
	}
	s.confirm("Each bug shows as a cause of its own, with the right count.")
	return s.wantDead(ctx, s.dead)
}

func (s *show) redriveTooEarly(ctx context.Context) error {
	if !s.hasMoveTasks {
		s.caveat("This server has no message move tasks, so there is no redrive to stop.")
		s.gaps = append(s.gaps, "move tasks and their guard")
		return nil
	}
	s.say("Someone believes that the fix is live. It is not, so a canary of up to %d of each error goes first.", canary)
	before := s.shop.messagesSeen()
	if _, err := s.run(ctx, exitTrouble, s.command("redrive", "start", "--queue", s.queue, "--canary", strconv.Itoa(canary), "--settle", s.settle(3*time.Second), "--yes")); err != nil {
		return err
	}
	// A server that miscounts receives has dead-lettered good orders too, and those may now succeed.
	dead, err := s.awaitRest(ctx, doomed(math.MaxInt))
	if err != nil {
		return err
	}
	if dead > s.dead {
		return fmt.Errorf("the dead-letter queue holds %d messages, not %d", dead, s.dead)
	}
	sampled := s.dead - doomed(math.MaxInt) + doomed(canary)
	s.dead = dead
	if moved := s.shop.messagesSeen() - before; moved != sampled {
		return fmt.Errorf("%d orders reached the shop again, not %d", moved, sampled)
	}
	s.confirm("Only %d reached the shop, and all %d are safe in the dead-letter queue.", sampled, s.dead)
	return nil
}

func (s *show) heal(ctx context.Context) error {
	heal := []string{"dlq", "heal", "--queue", s.queue, "--yes"}
	s.say("The shop names its release in each answer. Under release %s, a heal has nothing to try.", brokenRelease)
	if _, err := s.run(ctx, exitTrouble, s.command(heal...)); err != nil {
		return err
	}
	s.shop.Fixed.Store(true)
	s.say("Release %s fixes the bugs. The worker learns of it from the next order.", fixedRelease)
	if _, err := s.ask(ctx, "send", "--queue", s.queue, s.shop.newOrder("FR").body()); err != nil {
		return err
	}
	err := s.await(ctx, s.patience, func() (bool, error) {
		status, err := s.ask(ctx, "status", "--queue", s.queue, "--json")
		return strings.Contains(status, `"handler_release": "`+fixedRelease), err
	})
	if err != nil {
		return fmt.Errorf("wait for the worker to see the new release: %w", err)
	}
	if _, err := s.run(ctx, exitDone, s.command(heal...)); err != nil {
		return err
	}
	if err := s.wantDead(ctx, 0); err != nil {
		return err
	}
	for _, k := range kinds {
		if err := s.shop.wantCalls(k, true, 1); err != nil {
			return err
		}
	}
	s.confirm("Both queues are empty, and each of the %d orders was shipped once.", s.shop.made-1)
	if !s.alarmFired {
		return nil
	}
	_, cleared, err := s.awaitAlarm(ctx, "OK")
	if cleared {
		s.confirm("%s is OK again.", s.alarm())
	}
	return err
}
