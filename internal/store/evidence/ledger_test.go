package evidence

import "testing"

func TestLatestReceiveCountsWhicheverWorkerIsHeardFirst(t *testing.T) {
	retrying := Report{Receive: 1, Result: Retrying, worker: "a"}
	for name, test := range map[string]struct {
		later Report
		want  Tally
	}{
		"it succeeds":         {Report{Receive: 2, Result: Succeeded, worker: "b"}, Tally{Seen: 1, Succeeded: 1}},
		"it fails for good":   {Report{Receive: 2, Result: Failed, worker: "b"}, Tally{Seen: 1, Failed: 1}},
		"it is being run":     {Report{Receive: 2, Result: Pending, Running: true, worker: "b"}, Tally{Seen: 1, Retrying: 1, Running: 1}},
		"its worker has died": {Report{Receive: 2, Result: Pending, Running: true, worker: "dead"}, Tally{Seen: 1, Retrying: 1}},
	} {
		for _, order := range [][]Report{{retrying, test.later}, {test.later, retrying}} {
			var l ledger
			l.expect("mark", "letter")
			for _, r := range order {
				r.ID, r.Mark = "copy", "mark"
				l.add(r)
			}
			if got := l.tally(func(worker string) bool { return worker != "dead" }); got != test.want {
				t.Errorf("%s: tally = %+v, want %+v", name, got, test.want)
			}
		}
	}
}
