package dlq

import (
	"context"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/sqsbatch"
)

// countLag is a little more than the minute that SQS's counts may take to catch up.
const countLag = 70 * time.Second

// recount keeps reading while SQS counts more messages than were found. Just after
// another command the counts still include what it hid or deleted, which looks
// the same as a second reader. Waiting tells the two apart, and also brings in
// what a killed command or a lost answer left hidden.
func (s *Scan) recount(ctx context.Context, p pass) error {
	longest := max(countLag, s.hidden.period+10*time.Second) // a killed command hid them for as long as this one
	for start := time.Now(); s.awaitCounts && !p.enough() && s.inDoubt() && time.Since(start) < longest; {
		call, cancel := context.WithTimeout(ctx, sqsbatch.CallTimeout)
		now, err := queueinfo.Read(call, s.client, s.queue.URL)
		cancel()
		switch hidden := s.ending.hidden; {
		case err != nil:
			return ctx.Err() // the view stays partial
		case now.Depth.Total() == hidden:
			s.ending.confirmed = true
			return nil
		case hidden > 0 && s.queue.Depth.InFlight == 0 && now.Depth.InFlight == hidden:
			return nil // the counts have followed this scan, and nothing hidden can reappear
		}
		s.progress.report(Counting, int(time.Since(start).Seconds()), int(longest.Seconds()))
		p.quiet = true
		if err := s.read(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scan) inDoubt() bool {
	if s.atLimit() || s.ending.arriving {
		return false
	}
	return s.groupsGoOn() || (s.short() && (s.unreachable() > 0 || s.answerLost.Load()))
}
