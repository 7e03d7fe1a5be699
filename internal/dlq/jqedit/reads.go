package jqedit

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// reads is the top-level fields that an expression can look at. Its methods report
// whether the list is complete, which it is not for any form that they do not know.
type reads []string

func (r *reads) query(q *gojq.Query) bool {
	switch {
	case q == nil:
		return true
	case len(q.FuncDefs)+len(q.Patterns) > 0:
		return false
	case q.Term != nil:
		return r.term(q.Term)
	}
	switch q.Op {
	case gojq.OpPipe: // the right side sees only what the left gives it
		return r.query(q.Left)
	case gojq.OpEq, gojq.OpNe, gojq.OpGt, gojq.OpLt, gojq.OpGe, gojq.OpLe, gojq.OpAnd, gojq.OpOr,
		gojq.OpAdd, gojq.OpSub, gojq.OpMul, gojq.OpDiv, gojq.OpMod, gojq.OpAlt, gojq.OpComma:
		return r.query(q.Left) && r.query(q.Right)
	}
	return false
}

func (r *reads) term(t *gojq.Term) bool {
	for _, suffix := range t.SuffixList {
		// In .a[.b], the index is worked out from the term's own input.
		if i := suffix.Index; i != nil && (interpolates(i.Str) || !r.query(i.Start) || !r.query(i.End)) {
			return false
		}
	}
	switch t.Type {
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber:
		return true
	case gojq.TermTypeString:
		return !interpolates(t.Str)
	case gojq.TermTypeFunc:
		return strings.HasPrefix(t.Func.Name, "$")
	case gojq.TermTypeUnary:
		return r.term(t.Unary.Term)
	case gojq.TermTypeQuery:
		return r.query(t.Query)
	case gojq.TermTypeIndex:
		name := t.Index.Name
		if s := t.Index.Str; s != nil && !interpolates(s) {
			name = s.Str
		}
		if !slices.Contains(*r, name) {
			*r = append(*r, name)
		}
		return name != ""
	}
	return false
}

func interpolates(s *gojq.String) bool { return s != nil && len(s.Queries) > 0 }
