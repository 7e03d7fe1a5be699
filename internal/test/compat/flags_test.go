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

// A web page has no flags, so what the use cases say must do without them.
func TestUseCasesAndSetupNameNoFlag(t *testing.T) {
	flag := regexp.MustCompile(`(^|[ ("])--[a-z]{2}`)
	wordless := within("internal/(aws|ops|problem|setup/(plan|provision|subscription))")
	for _, p := range goList(t, module+"internal/...") {
		name, _ := ours(p.ImportPath)
		if !wordless(name) {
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
