package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// The golden files hold only the fields that one incident fills.
func TestJSONKeepsEveryField(t *testing.T) {
	tag := regexp.MustCompile("`json:\"(\\w+)")
	printsJSON := within("internal/(aws/queueinfo|cli|daemon/(notify|telemetry/health)|dlq|failure|ops|setup/doctor|store)")
	var fields []string
	for _, p := range goList(t, module+"internal/...") {
		name, _ := ours(p.ImportPath)
		// A command's own fields are pinned together, whichever layer declares them.
		if name == "internal/ops" || name == "internal/daemon" {
			name = "internal/cli"
		}
		if !printsJSON(name) || name == "internal/cli/demo" { // the demo only reads JSON
			continue
		}
		for _, file := range p.GoFiles {
			source, err := os.ReadFile(filepath.Join(p.Dir, file))
			check(t, err)
			for _, found := range tag.FindAllSubmatch(source, -1) {
				fields = append(fields, name+" "+string(found[1]))
			}
		}
	}
	slices.Sort(fields)
	wantPinned(t, "testdata/json-fields.txt", slices.Compact(fields))
}
