//go:build interop

package interop

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func deployFile(t *testing.T, name string) string {
	return string(must(t, func() ([]byte, error) { return os.ReadFile(inClone(t, "deploy/"+name)) }))
}

// lineOf gives the rest of the first line of text that begins with a match of start.
func lineOf(t *testing.T, text, start string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + start + `(.*)$`).FindStringSubmatch(strings.ReplaceAll(text, "\\\n", ""))
	if match == nil {
		t.Fatalf("no line begins with %s", start)
	}
	return match[1]
}

func TestDeployImageBuildsAStaticBinaryThatRunsAsNoRoot(t *testing.T) {
	t.Parallel()
	dockerfile, out := deployFile(t, "Dockerfile"), t.TempDir()
	build := exec.Command("sh", "-c", "CGO_ENABLED="+strings.ReplaceAll(lineOf(t, dockerfile, "RUN CGO_ENABLED="), "/out/", out+"/"))
	build.Dir, build.Env = inClone(t, "."), append(os.Environ(), "VERSION=v9.8.7", "TARGETARCH=")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	installed := lineOf(t, dockerfile, "COPY --from=build /out/sqsward ")
	binary := filepath.Join(out, "sqsward")
	file := must(t, func() (*elf.File, error) { return elf.Open(binary) })
	defer func() { _ = file.Close() }()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic loader, which the image lacks")
	}
	if user := lineOf(t, dockerfile, "USER "); !regexp.MustCompile(`^[1-9]\d*:`).MatchString(user) || lineOf(t, dockerfile, "ENTRYPOINT ") != fmt.Sprintf("[%q]", installed) {
		t.Errorf("the image runs as %s, or not %s", user, installed)
	}
	release := regexp.MustCompile(`^\d+\.\d+`).FindString(lineOf(t, deployFile(t, "../go.mod"), "go "))
	if builder := lineOf(t, dockerfile, `FROM \S+ golang:`); !strings.HasPrefix(builder, release+" ") {
		t.Errorf("the image builds with Go %s, and go.mod asks for %s", builder, release)
	}

	s := newShop(t)
	version := s.launch(nil, binary, "version")
	version.wantExit(t, 0)
	s.wantOnce(version, "sqsward v9.8.7 ")
	// As in the image, there is no home directory to keep a store in.
	s.wantSorted(s.launch([]string{"HOME=", "XDG_STATE_HOME="}, binary, "work", "--queue", "orders", "--poll-wait", "1s",
		"--", inClone(t, "examples/shell-command/ship.sh"), "outbox"))
}

func TestDeployUnitIsValidHardenedAndStartsTheWorker(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	moved := strings.NewReplacer("/usr/local/bin/sqsward", must(t, buildSqsward), "/etc/sqsward", s.Dir, "/var/lib", s.Dir)
	unit, path := moved.Replace(deployFile(t, "sqsward.service")), filepath.Join(s.Dir, "sqsward.service")
	settings := fmt.Sprintf("queue: orders\npoll_wait: 1s\nhandler: {command: {args: [%q, outbox]}}", inClone(t, "examples/shell-command/ship.sh"))
	for name, content := range map[string]string{path: unit, filepath.Join(s.Dir, "sqsward.yaml"): settings} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	// An unknown key is only a warning, which names the file.
	analyze := program(t, "systemd-analyze")
	if out, err := exec.Command(analyze, "verify", path).CombinedOutput(); err != nil || strings.Contains(string(out), "sqsward.service") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
	if out, err := exec.Command(analyze, "security", "--offline=true", "--threshold=20", path).CombinedOutput(); err != nil {
		t.Errorf("its exposure is above 2.0 of 10: %v\n%s", err, out)
	}

	s.Env = append(s.Env, "HOME=", "XDG_STATE_HOME=")
	s.wantSorted(s.launch([]string{lineOf(t, unit, "Environment=")}, strings.Fields(lineOf(t, unit, "ExecStart="))...))
	if _, err := os.Stat(filepath.Join(s.Dir, lineOf(t, unit, "StateDirectory="), ".local/state/sqsward/store.db")); err != nil {
		t.Errorf("the store is not in the one folder that the unit may write: %v", err)
	}

	// sudo -u sqsward has the user's home, and none of the unit's environment.
	home := strings.Fields(lineOf(t, moved.Replace(deployFile(t, "package/postinst")), `\s*useradd .*--home-dir `))[0]
	s.Env = append(s.Env, "HOME="+home)
	if summary := s.run(0, "dlq", "summary").Stdout.String(); !strings.Contains(summary, "exit-65") {
		t.Errorf("an operator does not see the reason that the service recorded:\n%s", summary)
	}
}
