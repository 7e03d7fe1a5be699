package jqedit

import (
	"fmt"
	"strings"
	"testing"
)

// readings has, for each expression, the fields that are decoded; * is the whole body.
var readings = map[string]string{
	`.a`: "a", `.a > 400`: "a", `."b c".a? // -.b`: "b c,b", `.a[.b]`: "b,a", `.a[.b:.c], .a[]`: "b,c,a",
	`.a | tojson | test("1")`: "a", `(.a | length) + 1 == .b or (.c | not)`: "a,b,c", `$cause == "x"`: "", `$attributes[.a]`: "a",
	`.`: "*", `..`: "*", `length`: "*", `.[]`: "*", `.[.a]`: "*", `.""`: "*", `.a == .`: "*", `.a[length]`: "*", `has("b")`: "*",
	`"\(.b)"`: "*", `."\(.a)"`: "*", `.a."\(.b)"`: "*", `@json`: "*", `{b}`: "*", `.a as $x | .b`: "*", `(.a = 1) | .b`: "*", `def f: .b; f`: "*",
}

func TestOnlyTheFieldsThatAnExpressionCanReadAreDecoded(t *testing.T) {
	for expression, want := range readings {
		p := compile(t, expression)
		got := strings.Join(p.reads, ",")
		if p.readsAll {
			got = "*"
		}
		if got != want {
			t.Errorf("%s reads %q, want %q", expression, got, want)
		}
	}
}

func TestAFieldThatIsDecodedAloneKeepsItsDigits(t *testing.T) {
	got, err := compile(t, `.a, .b.c, .a == 9007199254740992`).Group(t.Context(), letter(`{"a":9007199254740993,"b":{"c":10.50}}`))
	if want := "9007199254740993, 10.50, false"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func FuzzDecodingSomeFieldsGivesTheSameResults(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,2.0,3],"b":1,"c":2}`, ` { "a" : {"x":1e400} , "b" : "x" , "b c":{"a":-0.0} } `, `{"a":1,"A":2,"a":401}`, `{"\u0061":"\ud800\/\u00e9"}`,
		`{"a":null,"b":true,"c":false}`, "{\"a\":\"\xff\"}", `{"a":1,"z":01}`, `{"a":1} {}`, `{"a":1`, `{}`, `[1]`, `null`, `"a"`, `7`, `text`, ``,
		`{"a":1,"z":` + strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000) + `}`,
	} {
		f.Add(seed)
	}
	var programs []*Program
	for expression := range readings {
		p, err := Compile(expression)
		if err != nil {
			f.Fatal(err)
		}
		programs = append(programs, p)
	}
	f.Fuzz(func(t *testing.T, body string) {
		whole, _ := decode(body)
		for _, p := range programs {
			results := func(input any) (text string) {
				err := p.run(t.Context(), letter(body), input, func(result any) bool {
					text += fmt.Sprintf("%#v ", result)
					return true
				})
				return fmt.Sprint(text, err)
			}
			if got, want := results(p.input(body)), results(whole); got != want {
				t.Errorf("%s on %q gives %s, want %s", p.query, body, got, want)
			}
		}
	})
}
