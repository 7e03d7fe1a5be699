package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const (
	sqsward        = "sqsward"
	otherBuild     = "sqsward-other"
	gocloud        = "gocloud"
	gocloudBatched = "gocloud-batch10"
	bento          = "bento"
	sqsConsumer    = "sqs-consumer"
	sdkLoop        = "sdk-loop"
)

var (
	peers         = []string{gocloudBatched, gocloud, bento, sqsConsumer, sdkLoop}
	consumerNames = append([]string{sqsward}, peers...)
)

// consumer is a program that takes --queue, --http, --concurrency and --endpoint-url.
type consumer struct {
	name      string
	command   []string
	inProcess []string // the command with a Go handler, which takes no --http
	profiled  bool
}

// buildConsumers builds what the chosen workloads need. The two peers that need
// more than this module are left out, with a note, if they cannot be built.
func buildConsumers(ctx context.Context, opts options, scratch string, progress io.Writer) (built map[string]consumer, notes []string, err error) {
	if _, err := os.Stat("peers"); err != nil {
		return nil, nil, fmt.Errorf("run this in the bench folder: %w", err)
	}
	var names []string
	for _, w := range opts.workloads {
		names = append(names, w.entrants(opts)...)
	}
	slices.Sort(names)
	built = map[string]consumer{}
	for _, name := range slices.Compact(names) {
		fmt.Fprintln(progress, "building", name)
		c, err := build(ctx, name, opts, scratch)
		switch {
		case err == nil:
			built[name] = c
		case name == bento || name == sqsConsumer:
			fmt.Fprintln(progress, err)
			notes = append(notes, name+" was left out, because it could not be built.")
		default:
			return nil, nil, fmt.Errorf("build %s: %w", name, err)
		}
	}
	return built, notes, nil
}

func build(ctx context.Context, name string, opts options, scratch string) (consumer, error) {
	binary := filepath.Join(scratch, name)
	c := consumer{name: name, command: []string{binary}, inProcess: []string{binary}}
	switch name {
	case sqsward:
		c.command, c.inProcess, c.profiled = []string{binary, "work"}, []string{binary + "-in-process"}, opts.profileDir != ""
		if slices.ContainsFunc(opts.workloads, func(w workload) bool { return w.inProcess }) {
			if err := buildSqsward(ctx, c.inProcess[0], "bench/_inprocess/main.go", c.profiled); err != nil {
				return c, err
			}
		}
		return c, buildSqsward(ctx, binary, "cmd/sqsward/main.go", c.profiled)
	case otherBuild:
		path, err := filepath.Abs(opts.otherPath)
		if err == nil {
			_, err = exec.LookPath(path)
		}
		c.command = []string{path, "work"}
		return c, err
	case sqsConsumer:
		dir, err := filepath.Abs(filepath.Join("peers", name))
		if err != nil {
			return c, err
		}
		c.command = []string{"node", filepath.Join(dir, "main.js")}
		if _, err := os.Stat(filepath.Join(dir, "node_modules", ".package-lock.json")); err == nil {
			return c, runTool(ctx, dir, "node", "--version")
		}
		return c, runTool(ctx, dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	case bento:
		return c, runTool(ctx, filepath.Join("peers", "_bento"), "go", "build", "-o", binary, ".")
	case gocloudBatched:
		c, err := build(ctx, gocloud, opts, scratch)
		c.name, c.command = name, append(c.command, "--min-ack-batch=10")
		c.inProcess = c.command
		return c, err
	default:
		return c, runTool(ctx, ".", "go", "build", "-o", binary, "./peers/"+name)
	}
}

// buildSqsward builds that main file in the product's module, so that no peer's needs change its libraries.
func buildSqsward(ctx context.Context, binary, mainFile string, profiled bool) error {
	files := map[string]string{"cmd/sqsward/main.go": mainFile}
	if profiled {
		files["cmd/sqsward/pprof.go"] = "bench/_profiled/pprof.go"
	}
	overlay, err := json.Marshal(map[string]any{"Replace": files})
	if err != nil {
		return err
	}
	path := binary + ".overlay.json"
	if err := os.WriteFile(path, overlay, 0o600); err != nil {
		return err
	}
	return runTool(ctx, "..", "go", "build", "-ldflags=-s -w", "-o", binary, "-overlay", path, "./cmd/sqsward")
}

func runTool(ctx context.Context, dir, tool string, args ...string) error {
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", tool, err, output)
	}
	return nil
}
