package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/text/human"
)

// flatten matches the names in a map from a file to the keys of a section,
// which lies at path. It refuses unknown and repeated keys, and leaves out
// those without a value. Of these, the ones written as "" are in cleared.
func (d *decoder) flatten(n *node, section reflect.Type, path string) (values layer, cleared []string) {
	f := flattener{decoder: d, path: path, values: layer{}}
	for _, leaf := range d.leaves(section) {
		f.keys = append(f.keys, leaf.Key)
	}
	f.walk(n, "")
	return f.values, f.cleared
}

type flattener struct {
	*decoder
	path    string
	keys    []string
	values  layer
	cleared []string
}

func (f *flattener) walk(n *node, prefix string) {
	if isBlank(n) {
		return
	}
	if n.kind != mapNode {
		f.fail(n.origin, join(f.path, prefix), "must hold keys, such as %s", f.example(prefix))
		return
	}
	for _, p := range n.pairs {
		if f.overwhelmed() {
			return
		}
		key, known := f.resolve(prefix, p.name)
		switch {
		case key == "$schema": // for editors
		case !known && f.path == "" && f.isForAnotherProgram(key):
		case !known:
			f.fail(p.origin, join(f.path, key), "unknown key%s", f.hint(key))
		case !slices.Contains(f.keys, key):
			f.walk(p.value, key)
		case f.values[key] != nil:
			f.fail(p.origin, join(f.path, key), "is set twice; the first is at %s", f.values[key].origin)
		case !isBlank(p.value):
			f.values[key] = p.value
		case p.value.kind == scalarNode:
			f.cleared = append(f.cleared, key)
		}
	}
}

func isBlank(n *node) bool {
	return n.kind == nullNode || (n.kind == scalarNode || n.kind == lineNode) && strings.TrimSpace(n.text) == ""
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "", ".", "")

// resolve finds the key or section that a name means, whatever its letter case
// and word separators: endpointUrl, Endpoint-URL and endpoint_url are one key.
func (f *flattener) resolve(prefix, name string) (key string, known bool) {
	written := join(prefix, strings.TrimSpace(name))
	if written == prefix {
		return join(prefix, `""`), false
	}
	candidates := f.under(prefix)
	if slices.Contains(candidates, written) {
		return written, true
	}
	folded := strings.ToLower(separators.Replace(written))
	for _, candidate := range candidates {
		if separators.Replace(candidate) == folded {
			return candidate, true
		}
	}
	return written, false
}

// under lists the keys and sections at any depth below prefix.
func (f *flattener) under(prefix string) []string {
	var names []string
	seen := map[string]bool{prefix: true}
	for _, key := range f.keys {
		for within(key, prefix) && !seen[key] {
			names, seen[key] = append(names, key), true
			key = key[:max(strings.LastIndex(key, "."), 0)]
		}
	}
	return names
}

func (f *flattener) example(prefix string) string {
	if names := f.under(prefix); len(names) > 0 {
		return names[0]
	}
	return "those that sqsward config schema lists"
}

// hint looks for a misspelling, then for the same name in another section,
// which is what a wrong indentation gives.
func (f *flattener) hint(key string) string {
	all := f.under("")
	if hint := human.Hint(key, all); hint != "" {
		return hint
	}
	name := strings.ToLower(key[strings.LastIndex(key, ".")+1:])
	elsewhere := slices.DeleteFunc(all, func(k string) bool { return k != name && !strings.HasSuffix(k, "."+name) })
	if len(elsewhere) == 0 || len(elsewhere) > 3 {
		return ""
	}
	return "; did you mean " + strings.Join(elsewhere, " or ") + "?"
}

func join(prefix, key string) string {
	if prefix == "" || key == "" {
		return prefix + key
	}
	return prefix + "." + key
}

// within reports whether key is section itself or lies inside it.
func within(key, section string) bool {
	rest, ok := strings.CutPrefix(key, section)
	return ok && (section == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}
