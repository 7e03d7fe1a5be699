package traits

import (
	"encoding/json"
	"strings"
)

const (
	// A field with more values than this is an id, and its values are forgotten.
	mostValues   = 1000
	mostFields   = 2000
	longestValue = 80
	deepest      = 8

	// These are jq.
	null       = "null"
	each       = "[]?"
	attributes = "$attributes"
)

// Counter counts the values in letters, by group. The zero value is ready for use.
type Counter struct {
	letters          int
	groups           map[string]*group
	body, attributes field
	fields           []*field
	counts           []count
	wrapped          bool
}

// group has only the counts that its own letters add to, so that finding its
// traits takes no longer where there are many groups.
type group struct {
	letters int
	counts  map[countID]int32
}

// countID is a place in Counter.counts.
type countID int32

// count is of the letters that have a field, or one value in it. A value that a letter repeats counts once.
type count struct {
	field  *field
	value  string // as JSON; empty for the field as such
	all    int
	latest int // the number of the letter that was last counted
}

type field struct {
	path     string // in jq
	parent   *field
	children map[string]*field
	elements *field
	present  countID
	values   map[any]countID // nil once there are too many
}

// Add counts a letter: the fields of its body, if that is JSON, and its attributes.
// Wrapped says that they were taken out of an envelope.
func (c *Counter) Add(name, body string, attrs map[string]string, wrapped bool) {
	if c.groups == nil {
		c.groups, c.attributes.path = map[string]*group{}, attributes
	}
	if c.groups[name] == nil {
		c.groups[name] = &group{counts: map[countID]int32{}}
	}
	g := c.groups[name]
	c.letters, g.letters, c.wrapped = c.letters+1, g.letters+1, c.wrapped || wrapped
	object := map[string]any{}
	for name, value := range attrs { // what is kept must not keep the whole answer of SQS with it
		object[strings.Clone(name)] = strings.Clone(value)
	}
	c.walkObject(g, &c.attributes, object, 0)
	clear(object)
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&object) == nil && !decoder.More() {
		c.walkObject(g, &c.body, object, 0)
	}
}

func (c *Counter) walkObject(g *group, parent *field, object map[string]any, depth int) {
	if parent.children == nil {
		parent.children = map[string]*field{}
	}
	for name, value := range object {
		if parent.children[name] == nil && c.takes(value, depth) {
			parent.children[name] = c.newField(parent, child(parent.path, name))
		}
		c.walk(g, parent.children[name], value, depth)
	}
}

func (c *Counter) walk(g *group, f *field, value any, depth int) {
	if f == nil || value == nil {
		return
	}
	c.add(g, f.present)
	switch value := value.(type) {
	case map[string]any:
		c.walkObject(g, f, value, depth+1)
	case []any:
		for _, inner := range value {
			if f.elements == nil && c.takes(inner, depth+1) {
				f.elements = c.newField(f, f.path+each)
			}
			c.walk(g, f.elements, inner, depth+1)
		}
	default:
		c.note(g, f, value)
	}
}

// takes reports whether a value makes a new field.
func (c *Counter) takes(value any, depth int) bool {
	return value != nil && depth < deepest && len(c.fields) < mostFields
}

func (c *Counter) newField(parent *field, path string) *field {
	f := &field{path: path, parent: parent, values: map[any]countID{}}
	f.present, c.fields = c.newCount(f, ""), append(c.fields, f)
	return f
}

func (c *Counter) newCount(f *field, value string) countID {
	c.counts = append(c.counts, count{field: f, value: value})
	return countID(len(c.counts) - 1)
}

func (c *Counter) add(g *group, id countID) {
	if n := &c.counts[id]; n.latest != c.letters {
		n.latest, n.all = c.letters, n.all+1
		g.counts[id]++
	}
}

func (c *Counter) note(g *group, f *field, value any) {
	id, known := f.values[value]
	if !known && f.values != nil {
		if text := jsonOf(value); len(text) <= longestValue {
			id, known = c.newCount(f, text), true
			f.values[value] = id
		}
	}
	if known {
		c.add(g, id)
	}
	if len(f.values) > mostValues {
		f.values = nil
	}
}

// telling reports whether a field has values that letters share, and not an id for each.
func (c *Counter) telling(f *field) bool {
	return f.values != nil && 2*len(f.values) <= c.counts[f.present].all
}

func jsonOf(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was read as JSON
	return strings.TrimSuffix(text.String(), "\n")
}

// child is the jq path of an object's field.
func child(path, name string) string {
	plain := name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
	if plain {
		return path + "." + name
	}
	return path + "." + jsonOf(name)
}
