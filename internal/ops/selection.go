package ops

import (
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/jqedit"
	"github.com/sqsward/sqsward/internal/problem"
)

// Selection picks dead letters. One has to meet every condition that is set, so
// the zero value picks them all.
type Selection struct {
	Causes, IDs []string
	Sources     []string // names, URLs or ARNs
	Since       time.Time
	Where       string // a jq condition on the body
	Limit       int
}

func (s Selection) compile() (dlq.Selection, error) {
	selection := dlq.Selection{Causes: s.Causes, IDs: s.IDs, Since: s.Since, Limit: s.Limit}
	for _, source := range s.Sources {
		address, err := queueinfo.Parse(source)
		if err != nil {
			return selection, problem.Hintf(problem.FixField, "source: %w", err)
		}
		selection.Sources = append(selection.Sources, address.Name)
	}
	if s.Where != "" {
		condition, err := jqedit.CompileWhere(s.Where)
		if err != nil {
			return selection, problem.Hintf(problem.FixField, "%w", err)
		}
		selection.Where = condition.Match
	}
	return selection, nil
}
