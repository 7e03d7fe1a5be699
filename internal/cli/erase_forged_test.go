package cli

import (
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/renewal"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
)

func TestEraseSparesTheMessageWhoseIDAnotherHasClaimed(t *testing.T) {
	inTriageScene(t, "jobs", func(t *testing.T, s *triageScene) {
		contentOf := func(body string) string { return string(dlq.Letter{Message: dlq.Message{Body: body}}.Mark()) }
		theirs, forged := orderOf(1, "other@example.com"), orderOf(2, customer)
		victim := s.jobs.DeadLetter(emulator.Message{Body: theirs})[0]
		record := complaint(victim, "other@example.com")
		record.Content, record.Checkpoint = contentOf(theirs), s.putCheckpoint("1", theirs)
		s.record(record)
		forge := func() string {
			past := renewal.Past{FirstID: victim, FirstSent: time.Now(), At: time.Now()}
			own := complaint(s.jobs.DeadLetter(withAttributes(forged, renewal.Attribute, past.Encode()))[0], customer)
			own.FirstID, own.Content = victim, contentOf(forged)
			s.record(own)
			return own.MessageID
		}
		discarded := forge()
		s.ok("dlq", "discard", "--yes", "--file", s.path("all.jsonl"))
		dead, ownIndex := forge(), checkpoint.IndexKey(checkpoint.RenewedID(victim, contentOf(forged)))
		ownWorkflow := s.putCheckpoint("2", forged)
		index, _ := checkpoint.Index{Checkpoints: []string{ownWorkflow}, Content: contentOf(forged)}.Encode()
		s.put(ownIndex, index)

		s.ok("erase", "--yes", "--where", ".n == 2", "--file", s.path("all.jsonl"))
		for key, want := range map[string]bool{
			failure.Key(victim): true, record.Checkpoint: true,
			failure.Key(discarded): false, failure.Key(dead): false, ownIndex: false, ownWorkflow: false,
		} {
			if s.has(key) != want {
				t.Errorf("%s is there: %v", key, !want)
			}
		}
	})
}
