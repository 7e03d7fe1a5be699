package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A web page and a Go program have no flags, so the errors that they show must do without them.
func TestPackagesBelowTheFrontEndsNameNoFlag(t *testing.T) {
	flag := regexp.MustCompile(`(^|[ ("])--[a-z]{2}`)
	frontEnds := within("cmd", "examples", "internal/(cli|console|test)")
	wording := within("internal/text/advice", "internal/problem") // whole commands, which people paste, and the hints of every front end
	for _, p := range goList(t, module+"...") {
		name, _ := ours(p.ImportPath)
		if frontEnds(name) || wording(name) {
			continue
		}
		for _, file := range p.GoFiles {
			parsed, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, file), nil, 0)
			check(t, err)
			for node := range ast.Preorder(parsed) {
				if text, ok := node.(*ast.BasicLit); ok && flag.MatchString(text.Value) && !strings.Contains(text.Value, "aws configure") { // the AWS CLI's own
					t.Errorf("%s/%s names a flag, where a hint from package problem belongs: %s", name, file, text.Value)
				}
			}
		}
	}
}
