package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// copyPages copies the repository's own pages, so that a lost marker fails the tests.
func copyPages(t *testing.T) (root string) {
	t.Helper()
	root = t.TempDir()
	if err := os.Mkdir(filepath.Join(root, "docs"), 0o750); err != nil {
		t.Fatal(err)
	}
	for _, b := range blocks {
		if err := os.WriteFile(filepath.Join(root, b.page), []byte(readPage(t, "..", b.page)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func readPage(t *testing.T, root, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// reportOf gives every figure of every default workload the value of its consumer.
func reportOf(t *testing.T, values map[string]float64) *report {
	t.Helper()
	opts, err := parseOptions(nil, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	rep := &report{Machine: "a test"}
	for _, w := range opts.workloads {
		result := workloadResult{Name: w.name, Title: w.name}
		for _, name := range w.entrants(opts) {
			figures := map[figure]float64{}
			for _, col := range columns {
				figures[col.figure] = values[name]
			}
			result.Consumers = append(result.Consumers, consumerResult{name, []outcome{{Figures: figures}}})
		}
		rep.Workloads = append(rep.Workloads, result)
	}
	return rep
}

func TestDefaultRunFillsEveryTable(t *testing.T) {
	root := copyPages(t)
	rep := reportOf(t, map[string]float64{sqsward: 60, gocloudBatched: 30, gocloud: 40, bento: 20, sqsConsumer: 25, sdkLoop: 35})
	for _, b := range blocks {
		for _, row := range b.rows {
			if !rep.ran(row.workload) && b.name != "soak" {
				t.Errorf("the table %s needs %s, which does not run by default", b.name, row.workload)
			}
		}
	}
	if err := rep.publish(root); err != nil {
		t.Fatal(err)
	}
	got := readPage(t, root, performancePage) + readPage(t, root, "README.md")
	for _, want := range []string{
		"| limited | good dead letters | 60 | 20 | 40 | 25 | 35 |\n",
		"| in-process | messages a second | 60 | 30 | 40 | – | – | 35 |\n",
		"| sqsward on a busy FIFO queue | $30.00 |\n",
		"| outage | 60 / 20 | 60.00 / 20.00 | 60 / 20 | 60.0 / 20.0 |\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the pages lack %q", want)
		}
	}
}

func TestTableIsKeptUnlessAllItsWorkloadsRan(t *testing.T) {
	root, rep := copyPages(t), reportOf(t, nil)
	rep.Workloads = []workloadResult{rep.workload("instant")}
	if err := rep.publish(root); err != nil {
		t.Fatal(err)
	}
	if readPage(t, root, performancePage) != readPage(t, "..", performancePage) {
		t.Error("the page changed")
	}
}
