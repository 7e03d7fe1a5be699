package htmlreport

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/failure"
)

var now = time.Date(2027, 1, 15, 12, 30, 0, 0, time.UTC)

func failed(cause string, ago time.Duration) dlq.Letter {
	at := now.Add(-ago)
	return dlq.Letter{
		ID: cause, Cause: cause, Message: dlq.Message{Body: "body of " + cause}, SentAt: at, ExpiresAt: at.Add(4 * day),
		Record: &failure.Record{Attempts: []failure.Attempt{{Time: at, Error: cause}}},
	}
}

func queueOf(letters ...dlq.Letter) *Queue {
	q := &Queue{}
	for _, l := range letters {
		q.Add(l)
	}
	return q
}

func render(t *testing.T, r Report) string {
	t.Helper()
	var page strings.Builder
	r.Now = now
	if err := r.Write(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestFiguresAndChartsAgreeWithTheLetters(t *testing.T) {
	unexplained := dlq.Letter{Cause: dlq.NoRecord, SentAt: now.Add(-time.Hour)}
	s := queueOf(failed("a", 80*time.Hour), failed("a", 79*time.Hour), failed("b", -time.Hour), unexplained).section(now)
	if s.Coverage != 75 || s.ExpiringSoon != 2 || s.Oldest != "3d8h" || s.NextExpiry != "16h" || s.Causes[0].Share != 50 {
		t.Errorf("section = %+v", s)
	}
	var ages []int
	for _, b := range s.Ages {
		ages = append(ages, b.Count)
	}
	if want := []int{1, 1, 0, 0, 2, 0}; !slices.Equal(ages, want) {
		t.Errorf("ages = %v, want %v", ages, want)
	}
}

func TestRareCausesGetNoRow(t *testing.T) {
	q := &Queue{}
	for i := range 70 {
		q.Add(failed(fmt.Sprint("cause-", i), 0))
	}
	if s := q.section(now); s.Unlisted != 20 || s.Arrivals.Bars[0].Cause != "other causes" || s.Arrivals.Bars[0].Count != 65 {
		t.Errorf("%d unlisted, bars %+v", s.Unlisted, s.Arrivals.Bars)
	}
}

func TestMessageTextStaysText(t *testing.T) {
	page := render(t, Report{Selection: "<b>", Queues: []*Queue{queueOf(failed("</pre><b>\u202e", 0))}})
	if strings.Contains(page, "<b>") || strings.Contains(page, "\u202e") || strings.Contains(page, "ZgotmplZ") || !strings.Contains(page, "body of &lt;/pre&gt;") {
		t.Errorf("page = %s", page)
	}
}

func TestBodiesCanBeLeftOutAndGapsAreStated(t *testing.T) {
	partial := queueOf(failed("a", 0))
	partial.View = dlq.View{Partial: true, Reason: "too deep"}
	page := render(t, Report{HideBodies: true, Queues: []*Queue{partial, {}}})
	if strings.Contains(page, "body of") || !strings.Contains(page, "too deep") || !strings.Contains(page, "No dead letters") {
		t.Errorf("page = %s", page)
	}
}
