//go:build !race

// Under the race detector go list would compile everything a second time.

package compat

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

func publicAPI(t *testing.T) []string {
	var public []string
	for _, p := range goList(t, module+"...") {
		if p.Name != "main" && len(p.GoFiles) > 0 && !slices.Contains(strings.Split(p.ImportPath, "/"), "internal") {
			public = append(public, p.ImportPath)
		}
	}
	compiled := map[string]string{}
	for _, p := range goList(t, append([]string{"-export", "-deps"}, public...)...) {
		compiled[p.ImportPath] = p.Export
	}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var packages []*types.Package
	for _, path := range public {
		p, err := reader.Import(path)
		check(t, err)
		packages = append(packages, p)
	}
	return promisesOf(packages...)
}

func TestPublicAPIKeepsEveryPromise(t *testing.T) { wantPinned(t, "testdata/api.txt", publicAPI(t)) }

func TestPublicAPIShowsNoTypeOfViperOrCobra(t *testing.T) {
	for _, line := range publicAPI(t) {
		if strings.Contains(line, "github.com/spf13/") {
			t.Error(line)
		}
	}
}

func promisesIn(t *testing.T, source string) []string {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p;"+source, 0)
	check(t, err)
	p, err := (&types.Config{IgnoreFuncBodies: true}).Check(module+"p", files, []*ast.File{file}, nil)
	check(t, err)
	return promisesOf(p)
}

func TestOnlyAnIncompatibleChangeBreaksAPromise(t *testing.T) {
	for _, change := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F()", "func G()", true},
		{"func F(int)", "func F(int, ...string)", true},
		{"func F[T any]() {}", "func F[T comparable]() {}", true},
		{"const C = 1", "const C = 2", true},
		{"var V error", "var V string", true},
		{"type T int", "type T int64", true},
		{"type T struct{ A int }", "type T struct{ A string }", true},
		{"type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T int; func (T) M()", "type T int; func (*T) M()", true},
		{"type I interface{ M() }", "type I interface{ M(); N() }", true},
		{"type T struct{ e }; type e struct{ A int }", "type T struct{ e }; type e struct{}", true},
		{"func F() []*t; type t struct{ A int }", "func F() []*t; type t struct{}", true},
		{"type T = t; type t int; func (t) M()", "type T = t; type t int", true},
		{"func F(a int, f func(b int))", "func F(x int, f func(y int)); func G()", false},
		{"type T struct{ A int `help:\"a\"` }", "type T struct{ A int `help:\"b\"`; B, c string }; func (T) M()", false},
	} {
		broken := missingFrom(promisesIn(t, change.after), promisesIn(t, change.before))
		if len(broken) > 0 != change.breaks {
			t.Errorf("from %s to %s breaks %q", change.before, change.after, broken)
		}
	}
}
