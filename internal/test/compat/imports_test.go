package compat

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sqsward/sqsward/"

// listed is a package as go list describes it, without its tests.
type listed struct {
	ImportPath, Dir        string
	Imports, Deps, GoFiles []string
}

func goList(t *testing.T, args ...string) (packages []listed) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("go", append([]string{"list", "-json=ImportPath,Dir,Imports,Deps,GoFiles"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

func ours(importPath string) (name string, ok bool) { return strings.CutPrefix(importPath, module) }

// within matches the packages that one of the patterns names, and those below them.
func within(patterns ...string) func(string) bool {
	return regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)(/|$)`).MatchString
}

var layers = []func(string) bool{
	within("cmd", "examples", "internal/cli/gendocs"),
	within("internal/cli", "internal/console", "worker/service", "redrive/dlq"),
	func(name string) bool { return name == "internal/ops" || name == "internal/daemon" },
	within("internal/aws/target", "internal/daemon/workconfig"),
	within("config"),
}

// layerOf counts from the top. Features and leaves share the bottom, where the
// compiler's ban on cycles is rule enough.
func layerOf(name string) int {
	if i := slices.IndexFunc(layers, func(has func(string) bool) bool { return has(name) }); i >= 0 {
		return i
	}
	return len(layers)
}

func TestImportsRunOneWay(t *testing.T) {
	for _, p := range goList(t, module+"...") {
		name, _ := ours(p.ImportPath)
		if slices.Contains([]string{"util", "utils", "common", "types"}, path.Base(name)) {
			t.Errorf("%s is not named for a job", name)
		}
		for _, imported := range p.Imports {
			other, own := ours(imported)
			switch {
			case own && layerOf(other) < layerOf(name):
				t.Errorf("%s imports %s, which is above it", name, other)
			case own && name == "cmd/sqsward" && other != "internal/cli":
				t.Errorf("%s imports %s, where it should only start the command line", name, other)
			case own && within("examples")(name) && within("internal")(other):
				t.Errorf("%s imports %s, which no reader of the example can", name, other)
			case within("github.com/spf13/viper")(imported) && name != "config":
				t.Errorf("%s imports viper, which only config may", name)
			case within("github.com/spf13/cobra")(imported) && name != "internal/cli" && name != "internal/cli/gendocs":
				t.Errorf("%s imports cobra, which only the command line may", name)
			}
		}
	}
}

func TestCommandLineOpensNothingItself(t *testing.T) {
	clients := within("github.com/aws/aws-sdk-go-v2/service", module+"(worker/store|internal/aws/(target|sqsclient|cwclient))")
	opens := regexp.MustCompile(`\b(dlq\.(Open|Restore)|redrive\.New|alarms\.New|worker\.New|awsenv\.Load|doctor\.Examine|provision\.(Apply\w*|Watch))\b`)
	cli := goList(t, module+"internal/cli")[0]
	for _, imported := range cli.Imports {
		if clients(imported) || imported == module+"internal/store" {
			t.Errorf("the command line imports %s; clients and stores belong to ops and daemon", imported)
		}
	}
	for _, file := range cli.GoFiles {
		source, err := os.ReadFile(filepath.Join(cli.Dir, file))
		check(t, err)
		if found := opens.Find(source); found != nil {
			t.Errorf("%s uses %s, which belongs in a use case of ops", file, found)
		}
	}
}

func TestWorkerLinksOnlyWhatConsumingNeeds(t *testing.T) {
	standard := func(name string) bool { first, _, _ := strings.Cut(name, "/"); return !strings.Contains(first, ".") }
	allowed := within(
		module+"(worker/internal|internal/(store/(board|cas|checkpoint|evidence)|configspec/defaults|failure|renewal|aws/(awserr|queueinfo|sqsbatch|sqsclient|sqsrules)))",
		"github.com/aws/aws-sdk-go-v2/(aws|internal|service/sqs)", "github.com/aws/smithy-go",
		"github.com/google/uuid", "golang.org/x/(sync|time)",
	)
	for _, name := range goList(t, module+"worker")[0].Deps {
		if !standard(name) && !allowed(name) {
			t.Errorf("worker links %s, and so would every program that uses it", name)
		}
	}
}

func TestProgramLinksNoTestCode(t *testing.T) {
	forTests := within("testing", module+"(internal/(emulator/emulatortest|test)|worker/workertest)")
	for _, name := range goList(t, module+"cmd/sqsward")[0].Deps {
		if forTests(name) {
			t.Errorf("sqsward links %s", name)
		}
	}
}

func TestModuleReplacesNothing(t *testing.T) {
	out, err := exec.Command("go", "mod", "edit", "-json").Output()
	var file struct{ Require, Replace []any }
	if err != nil || json.Unmarshal(out, &file) != nil || len(file.Require) == 0 {
		t.Fatalf("go mod edit: %v\n%s", err, out)
	}
	if len(file.Replace) > 0 {
		t.Errorf("go.mod replaces %v, which go install refuses and other modules ignore", file.Replace)
	}
}
