package jqedit

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/test/property"
)

func letter(body string) dlq.Letter { return dlq.Letter{Message: dlq.Message{Body: body}} }

func compile(t *testing.T, expression string) *Program {
	t.Helper()
	p, err := Compile(expression)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAnEditLeavesEveryOtherByteAlone(t *testing.T) {
	for _, c := range []struct{ body, expression, want string }{
		{`{"id":9007199254740993, "price":10.50, "country":"UK"}`, `.country = "GB"`, `{"id":9007199254740993, "price":10.50, "country":"GB"}`},
		{" {\"z\" : 1E+400 ,\"\\u0061\":\"\\u00e9\\/\\ud800\",\"n\":-0.0}\r\n", `.n = 2`, " {\"z\" : 1E+400 ,\"\\u0061\":\"\\u00e9\\/\\ud800\",\"n\":2}\r\n"},
		{`{"id":9007199254740993}`, `.id += 1`, `{"id":9007199254740994}`},
		{`{"a":1.0}`, `.b = ("0.10" | fromjson) | .c = "<é>"`, `{"a":1.0,"b":0.10,"c":"<é>"}`},
		{`{"b": 1.0}`, `.a = null`, `{"b": 1.0, "a": null}`},
		{"{\n  \"b\": 1,\n  \"a\": 2\n}", `.c = true`, "{\n  \"b\": 1,\n  \"a\": 2,\n  \"c\": true\n}"},
		{`{"c": 1, "b": 2.0, "a": 3}`, `del(.c)`, `{"b": 2.0, "a": 3}`},
		{`{"c": 1, "b": 2.0, "a": 3}`, `del(.a)`, `{"c": 1, "b": 2.0}`},
		{`{"old": {"z": 1.0,  "a": 2}, "n": 1}`, `.new = .old | del(.old)`, `{"n": 1, "new": {"z": 1.0,  "a": 2}}`},
		{`{"detail": {"z": 1.0,  "a": 2}}`, `.detail`, `{"z": 1.0,  "a": 2}`},
		{`[{"z":1, "a":1}, {"z":2, "a":2.0}, {"z":3,"a":3}]`, `del(.[0])`, `[{"z":2, "a":2.0}, {"z":3,"a":3}]`},
		{`[{"z":1, "a":1.0}, {"z":2, "a":2.0}]`, `map(.z += 1)`, `[{"z":2, "a":1.0}, {"z":3, "a":2.0}]`},
		{`[1.0, 2.0]`, `[0] + .`, `[0, 1.0, 2.0]`},
		{`{"a":1,"a":2,"b":0}`, `.b = 1`, `{"a":1,"a":2,"b":1}`},
		{`{"a":1,"a":2}`, `.a = 3`, `{"a":3,"a":3}`},
		{`{"a":{ }}`, `.a.b = []`, `{"a":{"b":[] }}`},
		{`{"old":"\u00e9\/ cut \ud83d","n":1}`, `.new = .old | del(.old)`, `{"n":1,"new":"\u00e9\/ cut \ud83d"}`},
		{`{"s":"cut \ud83d"}`, `.s |= gsub("\ufffd"; "")`, `{"s":"cut "}`},
		{`{"s":"caf\uFFFD"}`, `.s += "!"`, "{\"s\":\"caf\ufffd!\"}"},
		{`{"id":"123456789012345678901"}`, `.id |= tonumber`, `{"id":123456789012345678901}`},
		{`{"n":19.99}`, `.n |= (. * 100 | round) | .m = ("1e20" | fromjson)`, `{"n":1999,"m":1e20}`},
		{`{"Message":"{\"n\":1.50}"}`, `. = (.Message | fromjson)`, `{"n":1.50}`},
		{`order 7 to UK`, `sub("UK"; "GB")`, `order 7 to GB`},
		{`order 7`, `{text: .}`, `{"text":"order 7"}`},
	} {
		if got, err := compile(t, c.expression).Edit(t.Context(), letter(c.body)); err != nil || got != c.want {
			t.Errorf("%s on %s\n got %s, %v\nwant %s", c.expression, c.body, got, err, c.want)
		}
	}
}

func TestAnEditThatWouldDestroyTheBodyIsRefused(t *testing.T) {
	for expression, want := range map[string]string{
		`.country == "GB"`: "whole body with false", `.contry`: "whole body with null", `.country`: `whole body with "UK"`,
		`select(.a)`: "no result", `.a = 1, .b = 2`: "several results", `repeat(.)`: "several results", `.country.x = 1`: "expected an object",
	} {
		if got, err := compile(t, expression).Edit(t.Context(), letter(`{"country":"UK"}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %q, %v; want an error with %q", expression, got, err, want)
		}
	}
	if _, err := compile(t, `.a = 1`).Edit(t.Context(), letter(`{"a":0} and more`)); err == nil || !strings.Contains(err.Error(), "not JSON") {
		t.Errorf("text after the JSON: %v", err)
	}
}

func TestAnEditInWhichJqLosesDigitsOrCharactersIsRefused(t *testing.T) {
	for _, c := range []struct {
		body, expression string
		want             error
	}{
		{`{"id":9007199254740993}`, `.id |= floor`, errRounded},
		{`{"n":["12345678901234567.89"]}`, `.n |= map(tonumber)`, errRounded},
		{`{"n":1E400}`, `.n += 1`, errRounded},
		{`{"n":-1}`, `.n |= sqrt`, errRounded},
		{`{"s":"cut \ud83d"}`, `.s += "!"`, errReplaced},
		{`{"cut \ud83d":1}`, `with_entries(.key += "!")`, errReplaced},
		{`{"Message":"{\"s\":\"cut \\ud83d\"}"}`, `.Message |= (fromjson | .n = 1 | tojson)`, errReplaced},
		{`{"data":"H4sIAP8="}`, `.data |= @base64d`, errReplaced},
		{`["\ud83d","\ud83e"]`, `del(.[0])`, errConfused},
	} {
		if got, err := compile(t, c.expression).Edit(t.Context(), letter(c.body)); !errors.Is(err, c.want) {
			t.Errorf("%s on %s gives %q, %v; want: %v", c.expression, c.body, got, err, c.want)
		}
	}
}

func TestAPipeThatDropsTheRestOfTheBodyIsNoticed(t *testing.T) {
	for expression, want := range map[string]bool{
		`.customer | .country = "GB"`: true, `.items[] | select(.n == 1) | .n = 5`: true, `.items | map(.n = 5)`: true, `.[] | del(.a)`: true,
		`.a = 1 | (.b) | .c = 2`: true, `(.["a"]? | .b = 1) | .c = 2`: true, `.a as $a | .b | .c = $a`: true,
		`.customer |= (.country = "GB")`: false, `(.items[] | select(.n == 1) | .n) = 5`: false, `.a = 1 | del(.b)`: false, `. | .a = (.b | length)`: false,
		`.a as $a | .b = $a`: false, `.detail`: false, `.detail.a = 1 | .detail`: false, `. = (.Message | fromjson)`: false, `fromjson | .a = 1 | tojson`: false,
	} {
		if got := compile(t, expression).Narrows(); got != want {
			t.Errorf("%s narrows: %v, want %v", expression, got, want)
		}
	}
}

func TestAConditionSeesTheBodyAndTheLetter(t *testing.T) {
	l := letter(`{"id":9007199254740993,"items":[1,5]}`)
	l.Cause, l.Attributes = "timeout", map[string]dlq.Attribute{"tenant": {Type: "String", Value: "acme"}}
	for expression, want := range map[string]bool{
		`.id == 9007199254740993`: true, `.id == 9007199254740992`: false, `.items[] > 3`: true, `.absent`: false, `empty`: false, `.items`: true,
		`$attributes.tenant == "acme" and $cause == "timeout"`: true, `env | length > 0`: false,
	} {
		if got, err := compile(t, expression).Match(t.Context(), l); err != nil || got != want {
			t.Errorf("%s = %v, %v; want %v", expression, got, err, want)
		}
	}
}

// jsonText draws JSON with odd spacing, spellings and repeated keys.
func jsonText(t *rapid.T, depth int) string {
	space := func() string { return rapid.SampledFrom([]string{"", " ", "\n\t"}).Draw(t, "space") }
	kind := rapid.IntRange(0, min(depth, 1)*2).Draw(t, "kind")
	if kind == 0 {
		return rapid.SampledFrom([]string{`null`, `true`, `1`, `1.0`, `-1e3`, `""`, `"a"`, `"\u0061"`, `"\\\"},"`}).Draw(t, "scalar")
	}
	members := make([]string, rapid.IntRange(0, 3).Draw(t, "members"))
	for i := range members {
		if kind == 1 {
			members[i] = space() + rapid.SampledFrom([]string{`"a"`, `"b"`, `"\u0062"`, `":\""`}).Draw(t, "key") + space() + ":"
		}
		members[i] += space() + jsonText(t, depth-1) + space()
	}
	return fmt.Sprintf([]string{"{%s%s}", "[%s%s]"}[kind-1], strings.Join(members, ","), space())
}

func TestSplicedTextMeansTheNewValueAndAnUnchangedValueKeepsItsText(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		body := jsonText(t, 3)
		same, _ := decode(body)
		if got, err := splice(body, same); got != body {
			t.Fatalf("%q became %q, %v", body, got, err)
		}
		want, _ := decode(jsonText(t, 3))
		text, err := splice(body, want)
		if got, isJSON := decode(text); err != nil || !isJSON || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q became %q, want %s", body, text, canonical(want))
		}
	})
}
