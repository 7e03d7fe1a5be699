package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/configspec"
)

var (
	configType = reflect.TypeFor[Config]()
	queueType  = reflect.TypeFor[Queue]()
	workerType = reflect.TypeFor[Worker]()
)

// decoder fills structs from nodes, and goes on after a fault to find the rest.
type decoder struct {
	env      map[string]string
	app      []configspec.Field // the program's own settings, if it has any
	top      layer
	faults   faults
	warnings []string
	settings []Setting
	origins  map[string]origin // by full key, to place the problems of validators

	allowUnset bool
	unset      faults // what allowUnset has kept out of faults
}

// scope is a section being filled.
type scope struct {
	values layer
	prefix string // of the section's keys in values
	path   string // its full key, such as queues[1].retry
	// inherited holds the keys whose values a queue's entry took from the top level.
	inherited map[string]bool
	// present lists the optional sections that exist even if no key in them has a value.
	present []string
}

func (s scope) enter(key string) scope {
	s.prefix, s.path = join(s.prefix, key), join(s.path, key)
	return s
}

// strongest is the highest rank among the values set in the scope.
func (s scope) strongest() rank {
	strongest := rankDefault
	for key, n := range s.values {
		if !within(key, s.prefix) {
			continue
		}
		strongest = max(strongest, n.origin.rank)
		if s.inherited != nil && !s.inherited[key] {
			strongest = max(strongest, rankEntry)
		}
	}
	return strongest
}

func (d *decoder) fail(at origin, key, format string, args ...any) {
	d.add(faultf(at, key, format, args...))
}

func (d *decoder) add(f fault) {
	if !slices.ContainsFunc(d.faults, f.repeats) && !d.overwhelmed() {
		d.faults = append(d.faults, f)
	}
}

// overwhelmed means that the input is hardly a configuration, and reading can stop.
func (d *decoder) overwhelmed() bool { return len(d.faults) >= maxFaults }

func (d *decoder) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(d.warnings, warning) {
		d.warnings = append(d.warnings, warning)
	}
}

func (d *decoder) section(v reflect.Value, s scope) {
	if d.overwhelmed() {
		return
	}
	before := len(d.faults)
	fields := configspec.Fields(v.Type())
	for _, f := range fields {
		inner := s.enter(f.Key)
		if outranked(f, fields, s) {
			inner.values = nil
		}
		target := v.FieldByIndex(f.Index)
		switch {
		case !configspec.IsSection(f.Type):
			d.leaf(target, withDerivedDefault(v, f), inner)
		case f.Type.Kind() != reflect.Pointer || inner.strongest() > rankDefault || slices.Contains(s.present, inner.prefix):
			d.section(allocate(target), inner)
		}
	}
	d.validate(v, s.path, slices.Clone(d.faults[before:]))
}

// withDerivedDefault lets a section work a default out from the keys before it.
func withDerivedDefault(section reflect.Value, f configspec.Field) configspec.Field {
	if deriver, ok := section.Addr().Interface().(interface{ derivedDefault(key string) string }); ok {
		if text := deriver.derivedDefault(f.Key); text != "" {
			f.Tag = reflect.StructTag(fmt.Sprintf("default:%q %s", text, f.Tag)) // the first of two wins
		}
	}
	return f
}

// outranked reports whether a stronger source chose an alternative to f.
func outranked(f configspec.Field, siblings []configspec.Field, s scope) bool {
	choice := f.Tag.Get("choice")
	return choice != "" && slices.ContainsFunc(siblings, func(other configspec.Field) bool {
		return other.Tag.Get("choice") == choice && s.enter(other.Key).strongest() > s.enter(f.Key).strongest()
	})
}

// validate runs the checks of a section and of the structs embedded in it. A
// key that could not be read is not blamed again for being empty.
func (d *decoder) validate(v reflect.Value, path string, unread faults) {
	for f, embedded := range v.Fields() {
		if f.Anonymous && f.IsExported() && f.Tag.Get("key") == "" {
			d.validate(embedded, path, unread)
		}
	}
	section, ok := v.Addr().Interface().(validator)
	if !ok {
		return
	}
	section.validate(func(key, message string) {
		key = join(path, key)
		unset := slices.ContainsFunc(d.unset, func(f fault) bool { return f.key == key })
		if !unset && !slices.ContainsFunc(unread, func(f fault) bool { return within(f.key, key) }) {
			d.add(fault{d.originOf(key), key, message})
		}
	})
}

// originOf is where key, or else the nearest section around it, was written.
func (d *decoder) originOf(key string) origin {
	for ; key != ""; key = key[:max(strings.LastIndexAny(key, ".["), 0)] {
		if at, ok := d.origins[key]; ok {
			return at
		}
	}
	return fromDefault
}

func (d *decoder) noteOrigin(key string, at origin) {
	if d.origins == nil {
		d.origins = map[string]origin{}
	}
	for ; key != ""; key = key[:max(strings.LastIndexAny(key, ".["), 0)] {
		if _, ok := d.origins[key]; !ok {
			d.origins[key] = at
		}
	}
}

func (d *decoder) leaf(target reflect.Value, f configspec.Field, s scope) {
	n := s.values[s.prefix]
	if n != nil {
		d.noteOrigin(s.path, n.origin)
	} else if text, ok := f.Tag.Lookup("default"); ok {
		n = &node{kind: lineNode, text: text, origin: fromDefault}
	} else {
		return
	}
	if configspec.TypeName(f.Type) == "string" && n.kind != listNode && n.kind != mapNode {
		// Items of lists and maps are the user's own data, and keep their spaces.
		n = new(*n)
		n.text = strings.TrimSpace(n.text)
	}
	before, unsetBefore := len(d.settings), len(d.unset)
	d.value(target, f, n, s.path)
	// A list of sections has shown itself, key by key.
	if len(d.settings) == before {
		d.settings = append(d.settings, Setting{Key: s.path, Value: shown(target, f.Secret()), Origin: n.origin.String()})
	}
	if f.Secret() && len(d.unset) > unsetBefore {
		target.SetZero() // what is left, such as "Bearer ", must not pass for the secret
	}
}

func (d *decoder) value(target reflect.Value, f configspec.Field, n *node, path string) {
	target = allocate(target)
	var err error
	switch {
	case configspec.IsSection(target.Type()):
		d.entry(target, n, path)
	case configspec.TypeName(target.Type()) == "list":
		err = d.list(target, f, n, path)
	case configspec.TypeName(target.Type()) == "map":
		err = d.mapping(target, f, n, path)
	default:
		err = d.scalar(target, f, n, path)
	}
	if err != nil {
		d.fail(n.origin, path, "%v", err)
	}
}

// entry fills a section that is an item of a list or map.
func (d *decoder) entry(target reflect.Value, n *node, path string) {
	d.noteOrigin(path, n.origin)
	isQueue := target.Type() == queueType
	if isQueue && n.kind == scalarNode {
		n = &node{kind: mapNode, origin: n.origin, pairs: []pair{{name: "queue", origin: n.origin, value: n}}}
	}
	values, cleared := d.flatten(n, target.Type(), path)
	s := scope{values: values, path: path}
	if isQueue {
		d.inherit(&s, cleared)
	}
	d.section(target, s)
}

func (d *decoder) list(target reflect.Value, f configspec.Field, n *node, path string) (err error) {
	ofText := configspec.TypeName(target.Type().Elem()) == "string"
	if n.kind == scalarNode && ofText && len(splitCommas(n.text)) > 1 {
		return fmt.Errorf(`could be one item or several: write it as a list, such as ["a", "b"]`)
	}
	if n.kind == lineNode || n.kind == scalarNode && !ofText {
		if n, err = fromLine(n, listNode); err != nil {
			return err
		}
	}
	items := n.items
	if n.kind != listNode {
		items = []*node{n}
	}
	if len(items) > maxEntries && configspec.IsSection(target.Type().Elem()) {
		return fmt.Errorf("has %d entries, and the most is %d", len(items), maxEntries)
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		d.value(target.Index(i), f, item, fmt.Sprintf("%s[%d]", path, i))
	}
	return nil
}

func (d *decoder) mapping(target reflect.Value, f configspec.Field, n *node, path string) (err error) {
	if n.kind == lineNode {
		if n, err = fromLine(n, mapNode); err != nil {
			return err
		}
	}
	if n.kind != mapNode {
		return fmt.Errorf(`must be a map of names to values, such as {"NAME": "value"}`)
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, p := range n.pairs {
		name := reflect.ValueOf(p.name).Convert(target.Type().Key())
		if target.MapIndex(name).IsValid() {
			d.fail(p.origin, join(path, p.name), "is set twice")
		}
		item := reflect.New(target.Type().Elem()).Elem()
		d.value(item, f, p.value, join(path, p.name))
		target.SetMapIndex(name, item)
	}
	return nil
}

// allocate gives what v points to, or v itself if it is no pointer.
func allocate(v reflect.Value) reflect.Value {
	if v.Kind() != reflect.Pointer {
		return v
	}
	v.Set(reflect.New(v.Type().Elem()))
	return v.Elem()
}
