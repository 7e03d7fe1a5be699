package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

type report struct {
	Version   int              `json:"version"`
	Machine   string           `json:"machine"`
	Notes     []string         `json:"notes,omitempty"`
	Workloads []workloadResult `json:"workloads"`
}

type workloadResult struct {
	Name      string           `json:"name"`
	Title     string           `json:"title"`
	Consumers []consumerResult `json:"consumers"`
}

type consumerResult struct {
	Name   string    `json:"name"`
	Rounds []outcome `json:"rounds"`
}

func newReport(opts options) *report {
	rep := &report{
		Version: 1,
		Machine: fmt.Sprintf("%d cores of %s, %s", runtime.NumCPU(), processorName(), runtime.Version()),
	}
	if opts.profileDir != "" {
		rep.Notes = append(rep.Notes, "Profiling was on, which slows sqsward.")
	}
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if busy := busyShare(fs); busy > 0.25 {
			rep.Notes = append(rep.Notes, fmt.Sprintf("The machine was %.0f%% busy before the run, so trust the counts and not the speeds.", 100*busy))
		}
	}
	return rep
}

// busyShare is how much of the cores other programs use now. The load average
// would still show the builds, or work that has just ended.
func busyShare(fs procfs.FS) float64 {
	const period = 500 * time.Millisecond
	before, beforeErr := fs.Stat()
	time.Sleep(period)
	after, afterErr := fs.Stat()
	if beforeErr != nil || afterErr != nil {
		return 0
	}
	return 1 - (after.CPUTotal.Idle-before.CPUTotal.Idle)/period.Seconds()/float64(len(after.CPU))
}

func processorName() string {
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
			return cpus[0].ModelName
		}
	}
	return runtime.GOARCH
}

// writeTable shows every figure that was measured.
func (w workloadResult) writeTable(out io.Writer) {
	var names []string
	for _, c := range w.Consumers {
		names = append(names, c.Name)
	}
	fmt.Fprintf(out, "\n### %s: %s\n\n", w.Name, w.Title)
	writeHeader(out, []string{"figure"}, names...)
	for _, col := range columns {
		cells := []string{col.label}
		for _, c := range w.Consumers {
			cells = append(cells, c.cell(col))
		}
		if slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "–" }) {
			writeLine(out, cells...)
		}
	}
	for _, note := range w.notes() {
		fmt.Fprintf(out, "\n%s.\n", note)
	}
}

func (w workloadResult) notes() (notes []string) {
	for _, c := range w.Consumers {
		for _, round := range c.Rounds {
			if note := c.Name + ": " + round.Note; round.Note != "" && !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// cell leaves out a spread of under a tenth, which would only crowd the table.
func (c consumerResult) cell(col column) string {
	s, measured := c.spread(col.figure)
	if !measured {
		return "–"
	}
	if low, high := col.format(s.low), col.format(s.high); low != high && s.high-s.low > s.median/10 {
		return fmt.Sprintf("%s (%s–%s)", col.format(s.median), low, high)
	}
	return col.format(s.median)
}

func (r *report) save(opts options) error {
	if opts.jsonPath != "" {
		data, err := json.MarshalIndent(r, "", "  ")
		if err != nil {
			return err
		}
		if err := os.WriteFile(opts.jsonPath, append(data, '\n'), 0o644); err != nil {
			return err
		}
	}
	if opts.publishDir == "" {
		return nil
	}
	return r.publish(opts.publishDir)
}
