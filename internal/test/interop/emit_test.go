//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func (s *shell) emitTemplate(args ...string) string {
	s.t.Helper()
	file := filepath.Join(s.Dir, "template.yaml")
	template := s.run(0, append([]string{"setup", "--emit", "cloudformation"}, args...)...).Stdout.String()
	if err := os.WriteFile(file, []byte(template), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return file
}

func TestEmittedTemplatePassesCfnLint(t *testing.T) {
	t.Parallel()
	sh := moto(t).shell(t)
	everything := must(t, func() (string, error) { return filepath.Abs("../../setup/provision/testdata/everything.yaml") })
	for _, args := range [][]string{
		{"--config", everything},
		{"--config", everything, "--queue", "jobs", "--dlq", "dead", "--topic", "arn:aws:sns:us-east-1:123456789012:oncall"},
	} {
		lint := exec.CommandContext(t.Context(), program(t, "cfn-lint"), "--template", sh.emitTemplate(args...))
		lint.Env = append(os.Environ(), loopbackOnly(moto(t).URL)...)
		if out, err := lint.CombinedOutput(); err != nil {
			t.Errorf("%q: %v\n%s", args, err, out)
		}
	}
}

// Alarms are left out, because moto's CloudFormation skips them.
func TestStackFromTheTemplateLeavesSetupNothingToDo(t *testing.T) {
	t.Parallel()
	s := moto(t)
	sh, name := s.shell(t), uniqueName("stack")
	args := []string{"--queue", name, "--no-alarms", "--max-receives", "7", "--visibility", "2m", "--retention", "2d"}
	deploy := exec.CommandContext(t.Context(), program(t, "aws"), "--endpoint-url", s.URL, "--region", testRegion,
		"cloudformation", "create-stack", "--stack-name", name, "--template-body", "file://"+sh.emitTemplate(args...))
	deploy.Env = sh.Env
	if out, err := deploy.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if left := sh.changes(slices.Concat([]string{"setup", "--dry-run"}, args)...); left != nil {
		t.Errorf("setup would still %s", strings.Join(left, ", "))
	}
}
