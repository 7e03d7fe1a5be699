package forward

import (
	"errors"
	"testing"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

func TestTheFirstRuleWhoseConditionsAllHoldWins(t *testing.T) {
	rules := NewRules([]config.Rule{
		{Status: []config.Range{{Low: 500, High: 599}}, Pattern: `unknown customer`, Class: "permanent", Cause: "no-customer"},
		{Status: []config.Range{{Low: 404, High: 404}, {Low: 409, High: 410}}, Class: "drop"},
		{Status: []config.Range{{Low: 401, High: 401}}, Cause: "token-expired"},
		{ExitCode: []config.Range{{Low: 2, High: 4}}, Class: "permanent"},
		{Pattern: `refused`, Class: "transient", Cause: "down"},
		{Status: []config.Range{{Low: 410, High: 410}}, Class: "defect"},
	}...)
	answer := func(status int, class worker.Class, detail string) error {
		return &failure.Note{Err: &statusError{"app", status}, Class: string(class), Cause: "http", Detail: detail, Deployment: status < 405}
	}
	for _, c := range []struct {
		err  error
		want verdict
	}{
		{nil, verdict{}},
		{answer(500, worker.ClassTransient, "unknown customer 7"), verdict{Class: worker.ClassPermanent, Cause: "no-customer"}},
		{answer(500, worker.ClassTransient, "deadlock"), verdict{Class: worker.ClassTransient, Cause: "http"}},
		{answer(404, worker.ClassPermanent, ""), verdict{Class: worker.ClassDrop, Cause: "http"}},
		{answer(410, worker.ClassPermanent, ""), verdict{Class: worker.ClassDrop, Cause: "http"}},
		{answer(401, worker.ClassPermanent, ""), verdict{Class: worker.ClassPermanent, Cause: "token-expired", Deployment: true}},
		{&exitError{"job", 4}, verdict{Class: worker.ClassPermanent}},
		{&exitError{"job", 404}, verdict{Class: worker.ClassUnknown}},
		{errors.New("unknown customer"), verdict{Class: worker.ClassUnknown}},
		{worker.Unavailable(errors.New("refused")), verdict{Class: worker.ClassTransient, Cause: "down", Unreachable: true}},
	} {
		wantVerdict(t, rules.Apply(c.err), c.want)
	}
}
