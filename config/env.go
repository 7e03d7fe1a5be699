package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/configspec"
	"github.com/sqsward/sqsward/internal/text/human"
)

const (
	fileVariable = configspec.EnvPrefix + "CONFIG"
	// textVariable holds a whole configuration, for a container that has no file.
	textVariable = configspec.EnvPrefix + "CONFIG_TEXT"
)

func parseEnviron(environ []string) map[string]string {
	env := make(map[string]string, len(environ))
	for _, assignment := range environ {
		name, value, _ := strings.Cut(assignment, "=")
		env[name] = value
	}
	return env
}

// keysByVariable maps each variable's name to the key that it sets.
func (d *decoder) keysByVariable() map[string]string {
	keys := map[string]string{}
	for _, f := range d.leaves(configType) {
		keys[configspec.EnvName(f.Key)] = f.Key
	}
	return keys
}

// envLayer only warns of a variable that it does not know, because the
// environment is shared with other programs. An empty variable counts as unset.
func (d *decoder) envLayer() layer {
	values, keys, env := layer{}, d.keysByVariable(), d.env
	for _, name := range slices.Sorted(maps.Keys(env)) {
		upper := strings.ToUpper(name)
		key, known := keys[upper]
		switch {
		case !strings.HasPrefix(upper, configspec.EnvPrefix) || name == fileVariable || name == textVariable || strings.TrimSpace(env[name]) == "":
		case d.isForAnotherProgram(name):
		case !known:
			d.warnf("%s is not a setting and is ignored%s", name, human.Hint(upper, slices.Sorted(maps.Keys(keys))))
		case values[key] != nil:
			d.warnf("%s is ignored, because %s is set too", name, values[key].origin)
		default:
			values[key] = &node{kind: lineNode, text: env[name], origin: origin{rank: rankEnv, name: name}}
		}
	}
	return values
}

// fromLine reads a list or a map: JSON, or else items or NAME=value pairs with commas between them.
func fromLine(n *node, kind nodeKind) (*node, error) {
	switch text := strings.TrimSpace(n.text); {
	case strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") && kind == listNode:
		if !json.Valid([]byte(text)) {
			return nil, errors.New(`is not valid JSON: write a list as ["a", "b"], and a map as {"name": "value"}`)
		}
		return readInlineJSON(text, n.origin)
	case kind == mapNode:
		return assignments(splitCommas(text), n.origin)
	default:
		return scalars(splitCommas(text), n.origin), nil
	}
}

// splitCommas leaves a comma in brackets alone, as in the pattern \d{2,4}.
func splitCommas(text string) []string {
	var items []string
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case strings.ContainsRune("([{", r):
			depth++
		case strings.ContainsRune(")]}", r):
			depth = max(depth-1, 0)
		case r == ',' && depth == 0:
			items = append(items, strings.TrimSpace(text[start:i]))
			start = i + 1
		}
	}
	items = append(items, strings.TrimSpace(text[start:]))
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

func scalars(texts []string, at origin) *node {
	list := &node{kind: listNode, origin: at}
	for _, text := range texts {
		list.items = append(list.items, &node{kind: scalarNode, text: text, origin: at})
	}
	return list
}

func assignments(texts []string, at origin) (*node, error) {
	m := &node{kind: mapNode, origin: at}
	for i, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, fmt.Errorf("item %d is not NAME=value", i+1)
		}
		m.pairs = append(m.pairs, pair{name: name, origin: at, value: &node{kind: scalarNode, text: value, origin: at}})
	}
	return m, nil
}
