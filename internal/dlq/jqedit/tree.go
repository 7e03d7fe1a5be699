package jqedit

import (
	"encoding/json"
	"reflect"
	"strings"
)

const spaces = " \t\r\n"

// node is a JSON value with the text that it was written as.
type node struct {
	text    string
	value   any
	members []member // of an object or an array
	closing string   // the space before the closing bracket
}

// member is an element or a field, with the text around its value.
type member struct {
	lead  string // space after the bracket or the comma
	label string // the key as written, its colon, and the space around that
	key   string
	*node
	trail string // space before the next comma
}

// parser walks text that is known to be valid JSON.
type parser struct {
	text string
	at   int

	spellings map[string]string // how each string was first written
	confused  bool              // two strings differ, and decode to the same
}

func (p *parser) space() string {
	start := p.at
	p.at = len(p.text) - len(strings.TrimLeft(p.text[start:], spaces))
	return p.text[start:p.at]
}

func (p *parser) value() *node {
	start, n := p.at, &node{}
	switch p.text[p.at] {
	case '{':
		fields := map[string]any{}
		for _, m := range p.members(n, '}') {
			fields[m.key] = m.value
		}
		n.value = fields
	case '[':
		elements := []any{}
		for _, m := range p.members(n, ']') {
			elements = append(elements, m.value)
		}
		n.value = elements
	case '"':
		n.value = p.string()
	default:
		n.value = p.literal()
	}
	n.text = p.text[start:p.at]
	return n
}

func (p *parser) members(n *node, closer byte) []member {
	for p.at++; ; p.at++ {
		m := member{lead: p.space()}
		if p.text[p.at] == closer {
			n.closing = m.lead
			break
		}
		if start := p.at; closer == '}' {
			m.key = p.string()
			p.space()
			p.at++ // the colon
			p.space()
			m.label = p.text[start:p.at]
		}
		m.node = p.value()
		after := p.space()
		if p.text[p.at] == closer {
			n.members, n.closing = append(n.members, m), after
			break
		}
		m.trail = after
		n.members = append(n.members, m)
	}
	p.at++
	return n.members
}

func (p *parser) string() (value string) {
	start := p.at
	for p.at++; p.text[p.at] != '"'; p.at++ {
		if p.text[p.at] == '\\' {
			p.at++
		}
	}
	p.at++
	text := p.text[start:p.at]
	_ = json.Unmarshal([]byte(text), &value) // valid, as the whole text is
	if first, seen := p.spellings[value]; !seen {
		p.spellings[value] = text
	} else if first != text && strings.Contains(value, replacement) {
		p.confused = true
	}
	return value
}

func (p *parser) literal() any {
	word := p.text[p.at:]
	if end := strings.IndexAny(word, ",]}"+spaces); end >= 0 {
		word = word[:end]
	}
	p.at += len(word)
	switch word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	}
	return json.Number(word)
}

// is reports whether the node stands for value. A number that jq did not touch
// is still a json.Number, and so keeps its digits.
func (n *node) is(value any) bool { return reflect.DeepEqual(n.value, value) }
