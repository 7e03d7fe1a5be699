package decide

import "testing"

func TestOnlyEvidenceAgainstAMessageSpendsAReceive(t *testing.T) {
	for facts, want := range map[Failure]Action{
		{}:                               Retry,
		{Permanent: true}:                FailForGood,
		{Drop: true, Outage: true}:       Delete,
		{Refused: true}:                  Hold,
		{Outage: true}:                   Hold,
		{Outage: true, Permanent: true}:  Hold,
		{Refused: true, LeaseLost: true}: Retry,
	} {
		if got := AfterFailure(facts); got != want {
			t.Errorf("%+v gives %d, want %d", facts, got, want)
		}
	}
}

func TestLongHoldEndsUnlessTheMessageIsOnlyWaitingItsTurn(t *testing.T) {
	for facts, want := range map[Held]Action{
		{Moving: true, Early: true, LastReceive: true}: Retry,
		{Throttled: true}:                                              Retry,
		{Throttled: true, Early: true}:                                 Retry,
		{Throttled: true, Early: true, LastReceive: true}:              Hold,
		{Throttled: true, Moving: true, Alone: true}:                   Hold,
		{Throttled: true, Moving: true, SingledOut: true}:              Retry,
		{Throttled: true, Moving: true, SingledOut: true, Alone: true}: FailForGood,
		{Throttled: true, Early: true, SingledOut: true, Alone: true}:  Hold,
	} {
		if got := AfterLongHold(facts); got != want {
			t.Errorf("%+v gives %d, want %d", facts, got, want)
		}
	}
}
