//go:build interop

package interop

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// runScript runs shell commands in dir with this machine's Go, and gives their output.
func runScript(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), loopbackOnly("http://127.0.0.1:9"), env)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, out)
	}
	return string(out)
}

// installSteps gives the first commands under a heading of docs/install.md.
func installSteps(t *testing.T, heading string) string {
	t.Helper()
	page := must(t, func() ([]byte, error) { return os.ReadFile(inClone(t, "docs/install.md")) })
	match := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatalf("docs/install.md has no commands under %q", heading)
	}
	return strings.ReplaceAll(string(match[1]), "amd64", runtime.GOARCH)
}

// publish commits the working tree to a new repository, and gives its URL.
func publish(t *testing.T) string {
	repository := t.TempDir()
	runScript(t, inClone(t, "."), `git init --quiet --bare
		git --work-tree . add --all
		git --work-tree . -c user.name=test -c user.email=test@example.com commit --quiet --message Snapshot`,
		"GIT_DIR="+repository, "GIT_CONFIG_GLOBAL=/dev/null")
	return "file://" + repository
}

func wantDemoToPass(t *testing.T, binary string) {
	t.Helper()
	demo := shop{shell: (&server{URL: "http://127.0.0.1:9"}).shell(t)}.launch(nil, binary, "demo")
	demo.wantExit(t, 0)
	wantDemoSaid(t, demo, "Every check passed")
}

func TestInstallFromAGitURLAndAsALibrary(t *testing.T) {
	t.Parallel()
	dir, bin := t.TempDir(), t.TempDir()
	runScript(t, dir, installSteps(t, "From a git URL"), "URL="+publish(t), "GOBIN="+bin)
	t.Run("the program", func(t *testing.T) {
		t.Parallel()
		wantDemoToPass(t, filepath.Join(bin, "sqsward"))
	})
	t.Run("the library", func(t *testing.T) {
		t.Parallel()
		runScript(t, dir, "mkdir shop; cd shop; go mod init example.com/shop; cp ../sqsward/examples/go-library/main.go .\n"+installSteps(t, "As a Go library"))
		s := newShop(t)
		consumer := s.launch(nil, filepath.Join(dir, "shop", "shop"), s.orders.URL)
		s.wantSorted(consumer)
		s.wantOnce(consumer, "shipped order 1\n")
	})
}

const releaseCommand = `SOURCE_DATE_EPOCH=1700000000 scripts/release --version v9.8.7-rc.1 --out "$OUT" host`

func TestInstallFromARelease(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	runScript(t, inClone(t, "."), releaseCommand, "OUT="+dist)

	t.Run("the archive", func(t *testing.T) {
		t.Parallel()
		home := t.TempDir()
		runScript(t, home, `cp "$DIST"/{*.tar.gz,SHA256SUMS} .`+"\n"+installSteps(t, "From an archive"), "DIST="+dist, "HOME="+home)
		binary := filepath.Join(home, ".local/bin/sqsward")
		wantReleaseBinary(t, binary)
		wantLicences(t, binary, runScript(t, home, "cat sqsward_*/THIRD_PARTY_NOTICES"))
		wantDemoToPass(t, binary)
	})
	t.Run("the Debian package", func(t *testing.T) {
		t.Parallel()
		wantSoundDeb(t, filepath.Join(dist, "sqsward_9.8.7~rc.1_"+runtime.GOARCH+".deb"))
	})
	t.Run("the RPM package", func(t *testing.T) {
		t.Parallel()
		arch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
		wantSoundRPM(t, filepath.Join(dist, "sqsward-9.8.7~rc.1-1."+arch+".rpm"))
	})
	t.Run("is the same when built elsewhere", func(t *testing.T) {
		t.Parallel()
		again := t.TempDir()
		runScript(t, t.TempDir(), `umask 077; git clone --quiet "$URL" .; `+releaseCommand, "URL="+publish(t), "OUT="+again, "TZ=Asia/Tokyo")
		sums := func(dir string) []byte {
			return must(t, func() ([]byte, error) { return os.ReadFile(filepath.Join(dir, "SHA256SUMS")) })
		}
		if first, second := sums(dist), sums(again); !bytes.Equal(first, second) || bytes.Count(first, []byte("\n")) != 3 {
			t.Errorf("first:\n%ssecond:\n%s", first, second)
		}
	})
}

func wantReleaseBinary(t *testing.T, binary string) {
	t.Helper()
	if version := runScript(t, t.TempDir(), `"$BINARY" version`, "BINARY="+binary); !strings.HasPrefix(version, "sqsward v9.8.7-rc.1 (") {
		t.Errorf("version: %s", version)
	}
	file := must(t, func() (*elf.File, error) { return elf.Open(binary) })
	defer func() { _ = file.Close() }()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the program is not static")
	}
}

func wantLicences(t *testing.T, binary, notices string) {
	t.Helper()
	info := must(t, func() (*buildinfo.BuildInfo, error) { return buildinfo.ReadFile(binary) })
	if len(info.Deps) == 0 {
		t.Error("the program lists no modules")
	}
	for _, module := range info.Deps {
		if !strings.Contains(notices, "\n==== "+module.Path+" "+module.Version+": ") {
			t.Errorf("%s is linked, and its licence is not included", module.Path)
		}
	}
}

func TestInstallRefusesAReleaseThatIsMisspelt(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{"linux-amd64": "unknown target", "--version 1.0 host": "not a version such as v1.2.3"} {
		if out := runScript(t, inClone(t, "."), "scripts/release "+args+" || echo exit $?"); !strings.Contains(out, want) || !strings.HasSuffix(out, "exit 2\n") {
			t.Errorf("%s: %s", args, out)
		}
	}
}
