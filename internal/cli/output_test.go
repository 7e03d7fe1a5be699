package cli

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyYesOnATerminalOrTheFlagConfirms(t *testing.T) {
	ask := func(typed string, terminal, flag bool) error {
		a := newApp(Process{Stdin: keyboard{strings.NewReader(typed), terminal}})
		a.yes = flag
		return a.confirm(t.Context(), "Move 3 messages?")
	}
	if err := errors.Join(ask(" Yes\r\n", true, false), ask("y\n", true, false), ask("", false, true)); err != nil {
		t.Error(err)
	}
	for _, typed := range []string{"", "\n", "no\n", "yes please\n"} {
		if err := ask(typed, true, false); !errors.Is(err, errDeclined) {
			t.Errorf("%q: error = %v", typed, err)
		}
	}
	if err := ask("y\n", false, false); exitCode(err) != exitUsage || !strings.Contains(err.Error(), "--yes") {
		t.Errorf("off a terminal: error = %v", err)
	}
}

func TestTablesAndJSONCannotSteerTheTerminal(t *testing.T) {
	var out capture
	a := newApp(Process{Stdout: &out})
	const hostile = "\x1b[2J\u009b\u202e\n"
	table := a.textOf(func(a *app) { a.stdout.table([]string{"A", "B"}, [][]string{{hostile, "1"}}, nil) })
	if got, want := table, "A                      B\n"+`\x1b[2J\u009b\u202e\n  1`+"\n"; got != want {
		t.Errorf("table = %q, want %q", got, want)
	}
	if err := a.printJSONLine(hostile + "é<"); err != nil || out.String() != `"\u001b[2J\u009b\u202e\né<"`+"\n" {
		t.Errorf("JSON = %q, %v", out.String(), err)
	}
}

func TestProgressIsABarOnATerminalAndSparseLinesElsewhere(t *testing.T) {
	shown := func(terminal bool) string {
		out := capture{terminal: terminal}
		synctest.Test(t, func(*testing.T) {
			p := newApp(Process{Stderr: &out}).bar
			for done := 0; done <= 1200; done += 100 {
				p.show("moved", done, 1200, "")
				time.Sleep(time.Second)
			}
			p.finish()
		})
		return out.String()
	}
	if got, want := shown(false), "moved: 500 of 1,200, 7s left\nmoved: 1,000 of 1,200, 2s left\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := shown(true); !strings.Contains(got, "█") || !strings.Contains(got, "moved: 1,200 of 1,200") || strings.Contains(got, "\n") {
		t.Errorf("got %q", got)
	}
}

func TestEveryFrameOfTheBarAgreesWithItsText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := capture{terminal: true}
		p := newApp(Process{Stderr: &out}).bar
		p.show("moved", 0, 0, "")
		for _, counts := range [][2]int{{3, 0}, {3, 7}, {7, 7}, {7, 14}, {7, 0}} {
			time.Sleep(time.Second)
			p.show("moved", counts[0], counts[1], "ok")
		}
		p.finish()
		want := "\r/ moved: 3, ok" +
			"\r 42% |████      | moved: 3 of 7, ok" +
			"\r100% |██████████| moved: 7 of 7, ok" +
			"\r 50% |█████     | moved: 7 of 14, ok" +
			"\r/ moved: 7, ok" + strings.Repeat(" ", 22) +
			"\r" + strings.Repeat(" ", 14) + "\r"
		if got := out.String(); got != want {
			t.Errorf(" got %q\nwant %q", got, want)
		}
	})
}

func TestTheBarMakesWayForWhatIsPrinted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := capture{terminal: true}
		a := newApp(Process{Stdout: &out, Stderr: &out})
		a.bar.show("read", 0, 0, "")
		time.Sleep(time.Second)
		a.bar.show("read", 3, 0, "")
		a.sayf("done")
		if got, want := out.String(), "\r/ read: 3\r         \rdone\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
