// Bench measures sqsward work beside other SQS consumers. Each runs as a
// process of its own against the emulator and an HTTP handler, on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	workloads             []workload
	consumers             []string
	pace                  pace // overrides each workload's own
	publishDir            string
	jsonPath              string
	profileDir, otherPath string
}

func main() {
	opts, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	debug.SetGCPercent(800) // the harness spends memory to leave the cores to the consumer
	// Every consumer is built as scripts/release builds sqsward.
	for name, value := range map[string]string{"CGO_ENABLED": "0", "GOAMD64": "v1", "GOARM64": "v8.0", "GOFLAGS": os.Getenv("GOFLAGS") + " -trimpath"} {
		_ = os.Setenv(name, value) // fails only for a malformed name
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, opts, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string, stderr io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	workloadList := flags.String("workloads", "speed,scale,fleet,trouble,bad", "workloads or groups, separated by commas")
	consumerList := flags.String("consumers", strings.Join(consumerNames, ","), "consumers, separated by commas")
	flags.IntVar(&o.pace.rounds, "rounds", 0, "rounds of each workload, in place of its own number")
	flags.DurationVar(&o.pace.warmUp, "warm-up", 0, "time from the first delete to the measured window, in place of each workload's own")
	flags.DurationVar(&o.pace.window, "duration", 0, "length of the measured window or the soak, in place of each workload's own")
	flags.StringVar(&o.publishDir, "publish", "", "rewrite the tables of the repository in this `folder`, where all their workloads ran")
	flags.StringVar(&o.jsonPath, "json", "", "write every round's figures to this `file`")
	flags.StringVar(&o.profileDir, "profile", "", "write profiles of sqsward, over each steady window, to this `folder`")
	flags.StringVar(&o.otherPath, "against", "", "also run this sqsward `binary`, as "+otherBuild)
	flags.Usage = func() { printUsage(flags) }
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag: choose with -workloads and -consumers", flags.Arg(0))
	case o.pace.rounds < 0 || o.pace.warmUp < 0 || (o.pace.window != 0 && o.pace.window < time.Second):
		return o, errors.New("-rounds and -warm-up cannot be negative, and -duration must be at least 1s")
	case o.publishDir != "" && (o.pace != pace{} || o.profileDir != "" || o.otherPath != "" || len(splitList(*consumerList)) < len(consumerNames)):
		return o, errors.New("-publish uses the method that the page states: leave out -rounds, -warm-up, -duration, -consumers, -profile and -against")
	}
	o.consumers = splitList(*consumerList)
	for _, name := range o.consumers {
		if !slices.Contains(consumerNames, name) {
			return o, fmt.Errorf("no consumer is called %q: choose from %s", name, strings.Join(consumerNames, ", "))
		}
	}
	var err error
	if o.workloads, err = selectWorkloads(splitList(*workloadList)); err != nil {
		return o, err
	}
	if !slices.ContainsFunc(o.workloads, func(w workload) bool { return len(w.entrants(o)) > 0 }) {
		return o, errors.New("none of those consumers runs any of those workloads: -help lists them")
	}
	return o, nil
}

func splitList(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

func printUsage(flags *flag.FlagSet) {
	out := flags.Output()
	fmt.Fprintln(out, "Run in bench/, on Linux. README.md has examples.\n\nFlags:")
	flags.PrintDefaults()
	fmt.Fprintln(out, "\nGroups and their workloads (scale, fleet and soak are for sqsward alone):")
	for _, w := range workloads {
		fmt.Fprintf(out, "  %-9s %-16s %s\n", w.group, w.name, w.title)
	}
}

func run(ctx context.Context, opts options, stdout, stderr io.Writer) error {
	if runtime.GOOS != "linux" {
		return errors.New("CPU and memory are read from /proc, so this needs Linux")
	}
	scratch, err := os.MkdirTemp("", "sqsward-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	if opts.publishDir != "" {
		// With no results this changes nothing, and finds a wrong folder before the run.
		if err := new(report).publish(opts.publishDir); err != nil {
			return err
		}
	}
	built, skipped, err := buildConsumers(ctx, opts, scratch, stderr)
	if err != nil {
		return err
	}
	rep := newReport(opts)
	rep.Notes = append(rep.Notes, skipped...)
	trials := schedule{progress: stderr}
	for _, w := range opts.workloads {
		var entrants []consumer
		for _, name := range w.entrants(opts) {
			if c, ok := built[name]; ok {
				entrants = append(entrants, c)
			}
		}
		if len(entrants) == 0 || ctx.Err() != nil {
			continue
		}
		t := trial{pace: opts.pace.or(w.pace).or(defaultPace), profileDir: opts.profileDir, workload: w, scratch: scratch}
		rep.Workloads = append(rep.Workloads, trials.start(ctx, t, entrants))
	}
	failures := trials.wait()
	fmt.Fprintf(stdout, "%s. Medians, with the lowest and highest round in brackets if they are a tenth apart.\n%s\n", rep.Machine, strings.Join(rep.Notes, "\n"))
	for _, result := range rep.Workloads {
		result.writeTable(stdout)
	}
	if ctx.Err() != nil {
		opts.publishDir = "" // half a run must not replace a whole one
	}
	return errors.Join(failures, rep.save(opts))
}
