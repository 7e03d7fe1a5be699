package memory

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/internal/test/storetest"
	"github.com/sqsward/sqsward/worker"
)

func TestConformance(t *testing.T) {
	storetest.RunOnVirtualTime(t, func(*testing.T) worker.Store { return New() })
}

func TestExpiredItemsDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		for i := range 10 * firstSweep {
			storetest.Put(t, s, strconv.Itoa(i), time.Second)
			time.Sleep(time.Second)
		}
		if len(s.items) > firstSweep {
			t.Errorf("%d expired items are kept, want at most %d", len(s.items), firstSweep)
		}
	})
}
