package forward

import (
	"errors"
	"regexp"
	"testing"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

func TestTheFirstRuleWhoseConditionsAllHoldWins(t *testing.T) {
	rules := Rules{
		{Statuses: []Range{{500, 599}}, Pattern: regexp.MustCompile(`unknown customer`), Class: worker.ClassPermanent, Cause: "no-customer"},
		{Statuses: []Range{{404, 404}, {409, 410}}, Class: worker.ClassDrop},
		{Statuses: []Range{{401, 401}}, Cause: "token-expired"},
		{ExitCodes: []Range{{2, 4}}, Class: worker.ClassPermanent},
		{Pattern: regexp.MustCompile(`refused`), Class: worker.ClassTransient, Cause: "down"},
		{Statuses: []Range{{410, 410}}, Class: worker.ClassDefect},
	}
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
