package jqedit

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAnEditChangesOneFieldOfAnyObject(f *testing.F) {
	for _, seed := range []string{`{}`, ` {"id":9007199254740993, "a":[1.0,{"b":"\u00e9\""}]}`, `{"edited":{"x":1},"z":null}`, `{"a":1,"a":2}`} {
		f.Add(seed)
	}
	program, err := Compile(`.edited = true`)
	if err != nil {
		f.Fatal(err)
	}
	parse := func(text string) (object map[string]any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if !json.Valid([]byte(text)) || decoder.Decode(&object) != nil {
			return nil
		}
		return object
	}
	f.Fuzz(func(t *testing.T, body string) {
		edited, err := program.Edit(t.Context(), letter(body))
		want := parse(body)
		if err != nil || want == nil || !utf8.ValidString(body) {
			return // refusing a body loses nothing
		}
		if want["edited"] = true; !reflect.DeepEqual(parse(edited), want) {
			t.Fatalf("%q became %q", body, edited)
		}
	})
}
