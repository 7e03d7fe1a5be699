package cloudwatchsim

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// series has a value for each period, oldest first, with NaN for a gap.
type series []float64

// plan is a checked list of metric queries. The metric math it knows is also
// valid Go, so Go's parser reads it.
type plan struct {
	period      int32
	metrics     map[string]*types.MetricStat
	expressions map[string]ast.Expr
	returned    []types.MetricDataQuery
}

var queryID = regexp.MustCompile(`^[a-z][a-zA-Z0-9_]*$`)

func newPlan(queries []types.MetricDataQuery) (*plan, *wire.Error) {
	p := &plan{metrics: map[string]*types.MetricStat{}, expressions: map[string]ast.Expr{}}
	for _, q := range queries {
		if err := p.add(q); err != nil {
			return nil, err
		}
	}
	if len(p.metrics) == 0 {
		return nil, validation("At least one query must be a MetricStat.")
	}
	trial := p.evaluator(0, func(*types.MetricStat) series { return nil })
	for id := range p.expressions {
		if _, err := trial.lookup(id); err != nil {
			return nil, validation("Error in expression '%s': %v", id, err)
		}
	}
	return p, nil
}

func (p *plan) add(q types.MetricDataQuery) *wire.Error {
	id := aws.ToString(q.Id)
	switch {
	case len(id) > 255:
		return validation("An id can have at most 255 characters.")
	case !queryID.MatchString(id):
		return validation("The id %q must start with a lower-case letter, and hold only letters, digits and underscores.", id)
	case p.metrics[id] != nil || p.expressions[id] != nil:
		return validation("The id %q is used twice.", id)
	case (q.MetricStat == nil) == (q.Expression == nil):
		return validation("The query %q needs exactly one of MetricStat and Expression.", id)
	case q.ReturnData == nil || *q.ReturnData:
		p.returned = append(p.returned, q)
	}
	if q.Expression != nil {
		expr, err := parser.ParseExpr(*q.Expression)
		if err != nil {
			return validation("Error in expression '%s': %v", id, err)
		}
		p.expressions[id] = expr
		return nil
	}
	if err := checkMetricStat(q.MetricStat); err != nil {
		return err
	}
	p.metrics[id], p.period = q.MetricStat, cmp.Or(p.period, *q.MetricStat.Period)
	if p.period != *q.MetricStat.Period {
		return validation("All metrics must have the same period.")
	}
	return nil
}

// operand is a series, or a scalar repeated for each period.
type operand struct {
	series
	scalar bool
}

type evaluator struct {
	*plan
	size    int
	fetch   func(*types.MetricStat) series
	results map[string]*operand // nil while being computed
}

func (p *plan) evaluator(size int, fetch func(*types.MetricStat) series) *evaluator {
	return &evaluator{p, size, fetch, map[string]*operand{}}
}

func (e *evaluator) lookup(id string) (operand, error) {
	result, seen := e.results[id]
	switch {
	case result != nil:
		return *result, nil
	case seen:
		return operand{}, fmt.Errorf("%s depends on itself", id)
	case e.metrics[id] != nil:
		return operand{series: e.fetch(e.metrics[id])}, nil
	case e.expressions[id] == nil:
		return operand{}, fmt.Errorf("unrecognized id %s", id)
	}
	e.results[id] = nil
	value, err := e.eval(e.expressions[id])
	if err == nil {
		e.results[id] = &value
	}
	return value, err
}

var errUnknownMath = errors.New("the sqsward emulator knows only +, -, *, /, >, <, IF, DIFF, RATE and FILL")

func (e *evaluator) eval(expr ast.Expr) (operand, error) {
	switch expr := expr.(type) {
	case *ast.ParenExpr:
		return e.eval(expr.X)
	case *ast.Ident:
		return e.lookup(expr.Name)
	case *ast.BasicLit:
		n, err := strconv.ParseFloat(expr.Value, 64)
		return operand{slices.Repeat(series{n}, e.size), true}, err
	case *ast.UnaryExpr:
		if expr.Op == token.SUB {
			return e.arithmetic(&ast.BasicLit{Value: "0"}, token.SUB, expr.X)
		}
	case *ast.BinaryExpr:
		return e.arithmetic(expr.X, expr.Op, expr.Y)
	case *ast.CallExpr:
		return e.call(expr)
	}
	return operand{}, errUnknownMath
}

var operators = map[token.Token]func(a, b float64) float64{
	token.ADD: func(a, b float64) float64 { return a + b },
	token.SUB: func(a, b float64) float64 { return a - b },
	token.MUL: func(a, b float64) float64 { return a * b },
	token.QUO: func(a, b float64) float64 { return a / b },
	token.GTR: func(a, b float64) float64 { return truth(a > b) },
	token.LSS: func(a, b float64) float64 { return truth(a < b) },
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// arithmetic takes a gap as zero where the other series has a point, and drops
// a division by zero.
func (e *evaluator) arithmetic(x ast.Expr, op token.Token, y ast.Expr) (operand, error) {
	apply := operators[op]
	if apply == nil {
		return operand{}, errUnknownMath
	}
	a, errA := e.eval(x)
	b, errB := e.eval(y)
	if err := cmp.Or(errA, errB); err != nil {
		return operand{}, err
	}
	out := operand{slices.Repeat(series{math.NaN()}, e.size), a.scalar && b.scalar}
	for i := range out.series {
		if out.scalar || a.hasPoint(i) || b.hasPoint(i) {
			if v := apply(a.orZero(i), b.orZero(i)); finite(v) {
				out.series[i] = v
			}
		}
	}
	return out, nil
}

func (o operand) hasPoint(i int) bool { return !o.scalar && finite(o.series[i]) }

func (o operand) orZero(i int) float64 {
	if finite(o.series[i]) {
		return o.series[i]
	}
	return 0
}

var arities = map[string]int{"DIFF": 1, "RATE": 1, "FILL": 2, "IF": 3}

func (e *evaluator) call(call *ast.CallExpr) (operand, error) {
	name := identifier(call.Fun)
	if len(call.Args) == 0 || len(call.Args) != arities[name] {
		return operand{}, errUnknownMath
	}
	in, err := e.eval(call.Args[0])
	if err != nil {
		return operand{}, err
	}
	if name == "IF" {
		return e.choose(in, call.Args[1], call.Args[2])
	}
	if name != "FILL" {
		return operand{series: e.differences(in.series, name == "RATE")}, nil
	}
	out := slices.Clone(in.series)
	filler, offset := operand{series: out}, 1 // REPEAT fills from the period before
	if identifier(call.Args[1]) != "REPEAT" {
		if filler, err = e.eval(call.Args[1]); err != nil {
			return operand{}, err
		}
		offset = 0
	}
	for i := offset; i < len(out); i++ {
		if !finite(out[i]) {
			out[i] = filler.series[i-offset]
		}
	}
	return operand{series: out}, nil
}

// choose has a gap wherever the condition has one.
func (e *evaluator) choose(condition operand, x, y ast.Expr) (operand, error) {
	ifTrue, errX := e.eval(x)
	ifFalse, errY := e.eval(y)
	if err := cmp.Or(errX, errY); err != nil {
		return operand{}, err
	}
	out := slices.Clone(condition.series)
	for i, holds := range out {
		switch {
		case holds == 0:
			out[i] = ifFalse.series[i]
		case finite(holds):
			out[i] = ifTrue.orZero(i)
		}
	}
	return operand{series: out}, nil
}

func identifier(expr ast.Expr) string {
	if ident, ok := expr.(*ast.Ident); ok {
		return ident.Name
	}
	return ""
}

// differences leaves a gap at the first point, which has none before it.
func (e *evaluator) differences(in series, perSecond bool) series {
	out := slices.Repeat(series{math.NaN()}, len(in))
	previous := -1
	for i, v := range in {
		if !finite(v) {
			continue
		}
		if previous >= 0 {
			out[i] = v - in[previous]
			if perSecond {
				out[i] /= float64((i - previous) * int(e.period))
			}
		}
		previous = i
	}
	return out
}
