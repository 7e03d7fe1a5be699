//go:build !race

package compat

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// promises lists an API as Go lists its own: a line for each thing that a
// program can rely on, so that a change is compatible if it takes no line away.
type promises struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func promisesOf(packages ...*types.Package) []string {
	p := &promises{seen: map[*types.TypeName]bool{}}
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				p.object(object)
			}
		}
	}
	slices.Sort(p.lines)
	return slices.Compact(p.lines)
}

func qualifier(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module) }

func (p *promises) add(of types.Object, format string, args ...any) {
	p.lines = append(p.lines, qualifier(of.Pkg())+"."+of.Name()+fmt.Sprintf(format, args...))
}

func (p *promises) object(o types.Object) {
	switch o := o.(type) {
	case *types.Const:
		p.add(o, " const %s = %s", p.spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		p.add(o, " var %s", p.spell(o.Type()))
	case *types.Func:
		p.add(o, " %s", p.spell(o.Type()))
	case *types.TypeName:
		if o.IsAlias() {
			p.add(o, " type = %s", p.spell(o.Type()))
		} else {
			p.named(o.Type().(*types.Named))
		}
	}
}

// named also covers the module's unexported and internal types, once a public one shows them.
func (p *promises) named(t *types.Named) {
	o := t.Obj()
	if p.seen[o] || o.Pkg() == nil || !strings.HasPrefix(o.Pkg().Path(), module) {
		return
	}
	p.seen[o] = true
	if fields, ok := t.Underlying().(*types.Struct); ok {
		p.add(o, " type%s struct", p.typeParams(t.TypeParams()))
		p.fields(o, fields)
		if types.Comparable(t) {
			p.add(o, " is comparable")
		}
	} else {
		// An interface is one line, because a further method breaks its implementations.
		p.add(o, " type%s %s", p.typeParams(t.TypeParams()), p.spell(t.Underlying()))
	}
	if types.IsInterface(t) {
		return
	}
	for receiver, methods := range map[string]*types.MethodSet{"value": types.NewMethodSet(t), "pointer": types.NewMethodSet(types.NewPointer(t))} {
		for method := range methods.Methods() {
			if method.Obj().Exported() {
				p.add(o, ".%s method of %s %s", method.Obj().Name(), receiver, p.spell(method.Type()))
			}
		}
	}
}

func (p *promises) fields(of types.Object, s *types.Struct) {
	for i := range s.NumFields() {
		field, kind := s.Field(i), "field"
		if field.Embedded() {
			kind = "embedded"
		} else if !field.Exported() {
			continue
		}
		p.add(of, ".%s %s %s", field.Name(), kind, p.spell(field.Type()))
		for _, tag := range []string{"json", "key"} {
			if value, ok := reflect.StructTag(s.Tag(i)).Lookup(tag); ok {
				p.add(of, ".%s has %s:%q", field.Name(), tag, value)
			}
		}
	}
}

// spell writes a type without the names of parameters, which are free to change.
func (p *promises) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		p.named(t.Origin())
		for argument := range t.TypeArgs().Types() {
			p.spell(argument)
		}
	case *types.Pointer:
		return "*" + p.spell(t.Elem())
	case *types.Slice:
		return "[]" + p.spell(t.Elem())
	case *types.Map:
		return "map[" + p.spell(t.Key()) + "]" + p.spell(t.Elem())
	case interface{ Elem() types.Type }:
		p.spell(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			p.spell(field.Type())
		}
	case *types.Signature:
		return "func" + p.typeParams(t.TypeParams()) + p.signature(t)
	case *types.Interface:
		if t.IsMethodSet() {
			return p.methods(t)
		}
	}
	return types.TypeString(types.Unalias(t), qualifier)
}

func (p *promises) methods(t *types.Interface) string {
	if t.Empty() {
		return "any"
	}
	var methods []string
	for method := range t.Methods() {
		methods = append(methods, method.Name()+p.signature(method.Signature()))
	}
	return "interface{ " + strings.Join(methods, "; ") + " }"
}

func (p *promises) signature(s *types.Signature) string {
	params, results := p.tuple(s.Params()), p.tuple(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ") "
	if len(results) > 1 {
		return text + "(" + strings.Join(results, ", ") + ")"
	}
	return strings.TrimSpace(text + strings.Join(results, ""))
}

func (p *promises) tuple(t *types.Tuple) (spelt []string) {
	for v := range t.Variables() {
		spelt = append(spelt, p.spell(v.Type()))
	}
	return spelt
}

func (p *promises) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var spelt []string
	for param := range list.TypeParams() {
		spelt = append(spelt, param.Obj().Name()+" "+p.spell(param.Constraint()))
	}
	return "[" + strings.Join(spelt, ", ") + "]"
}
