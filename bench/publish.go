package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	performancePage = "docs/performance.md"
	blockEnd        = "<!-- end of bench -->"
)

// block is a part of a page that the benchmark writes. It stands between the
// comments "bench: NAME" and "end of bench".
type block struct {
	page, name string
	rows       []row
	write      func(out io.Writer, r *report, rows []row)
}

// row is a workload, and the figures of it that a block shows.
type row struct {
	workload string
	figures  []figure
}

func rowsOf(figures []figure, workloads ...string) (rows []row) {
	for _, name := range workloads {
		rows = append(rows, row{name, figures})
	}
	return rows
}

// publish rewrites each block whose workloads all ran.
func (r *report) publish(root string) error {
	var failures []error
	for _, b := range blocks {
		failures = append(failures, r.rewrite(filepath.Join(root, b.page), b))
	}
	return errors.Join(failures...)
}

func (r *report) rewrite(path string, b block) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("-publish takes the repository's root: %w", err)
	}
	start := "<!-- bench: " + b.name + " -->"
	before, rest, _ := strings.Cut(string(page), start)
	_, after, found := strings.Cut(rest, blockEnd)
	if !found {
		return fmt.Errorf("%s needs the line %s, and later %s", path, start, blockEnd)
	}
	if slices.ContainsFunc(b.rows, func(row row) bool { return !r.ran(row.workload) }) {
		return nil
	}
	var text strings.Builder
	b.write(&text, r, b.rows)
	return os.WriteFile(path, []byte(before+start+"\n\n"+text.String()+"\n"+blockEnd+after), 0o644)
}

func (r *report) ran(workload string) bool { return r.workload(workload).Name != "" }

// workload is the zero result if that one did not run.
func (r *report) workload(name string) workloadResult {
	if i := slices.IndexFunc(r.Workloads, func(w workloadResult) bool { return w.Name == name }); i >= 0 {
		return r.Workloads[i]
	}
	return workloadResult{}
}

// consumer has no rounds if that one did not run.
func (w workloadResult) consumer(name string) consumerResult {
	if i := slices.IndexFunc(w.Consumers, func(c consumerResult) bool { return c.Name == name }); i >= 0 {
		return w.Consumers[i]
	}
	return consumerResult{Name: name}
}

// bestPeer has the fewest dead letters, then the largest share as it is shown, and then the fewest wasted calls.
func (w workloadResult) bestPeer() consumerResult {
	share := func(c consumerResult) float64 { return math.Round(100 * c.median(shareOfCapacity)) }
	var best consumerResult
	for _, name := range peers {
		c := w.consumer(name)
		order := cmp.Or(cmp.Compare(c.median(deadLetters), best.median(deadLetters)), cmp.Compare(share(best), share(c)), cmp.Compare(c.median(wastedCalls), best.median(wastedCalls)))
		if _, measured := c.spread(deadLetters); measured && (best.Name == "" || order < 0) {
			best = c
		}
	}
	return best
}
