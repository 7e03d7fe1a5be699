package dlq

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/dlq/traits"
	"github.com/sqsward/sqsward/internal/failure"
)

// orders gives 100 letters for each error group. Their bodies have 30 fields: an id, a
// product that tells the group, and others with 10 values or with as many as there are groups.
func orders(groups int) []Letter {
	random, letters := rand.New(rand.NewPCG(1, 2)), make([]Letter, 100*groups)
	for i := range letters {
		group := i % groups
		name := string([]byte{'a' + byte(group%10), 'a' + byte(group/10%10), 'a' + byte(group/100)}) // digits would be folded
		body := fmt.Appendf(nil, `{"order":%d,"product":%q`, i, name)
		for field := range 28 {
			body = fmt.Appendf(body, `,"f%d":"v%d"`, field, random.IntN([]int{10, groups}[field%2]))
		}
		attempt := failure.Attempt{
			Time: time.Unix(1_800_000_000+int64(i), 0), Cause: "exit-1", Error: "python3 exited with code 1", Release: "v1",
			Detail: fmt.Sprintf("Traceback (most recent call last):\n  File \"handle.py\", line 7, in ship\nKeyError: '%s' in order %d", name, i),
		}
		letters[i] = Letter{ID: fmt.Sprint(i), Cause: attempt.Cause, Message: Message{Body: string(body) + "}"}, Record: &failure.Record{Attempts: []failure.Attempt{attempt}}}
	}
	return letters
}

// BenchmarkSummaryByError is what "dlq summary --by error" does with the letters that it has read.
func BenchmarkSummaryByError(b *testing.B) {
	for _, n := range []int{100, 1000} {
		b.Run(fmt.Sprintf("groups=%d", n), func(b *testing.B) {
			letters := orders(n)
			b.ReportAllocs()
			for b.Loop() {
				var summary Summary
				var common traits.Counter
				for _, l := range letters {
					summary.AddTo(ByError(l), l)
					common.Add(ByError(l), l.Body, nil, false)
				}
				groups := summary.Groups()
				for _, g := range groups {
					if found := common.Of(g.Name); len(groups) != n || len(found) != 1 || found[0].Field != "product" {
						b.Fatalf("%d groups, and %s has %v in common", len(groups), g.Name, found)
					}
				}
			}
		})
	}
}
