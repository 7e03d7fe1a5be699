package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sqsward/sqsward/internal/emulator"
)

// process is a running consumer.
type process struct {
	pid  int
	stop func() // sends SIGTERM, as a deployment does
}

// start runs the trial's consumer until ctx ends. Its environment is made
// afresh, so it can find no real account or settings, and no earlier worker's files.
func (r *rig) start(ctx context.Context, handlerURL string, concurrency int, env ...string) (process, error) {
	home, err := os.MkdirTemp(r.dir, "home-")
	if err != nil {
		return process{}, err
	}
	log, err := os.Create(filepath.Join(home, "log"))
	if err != nil {
		return process{}, err
	}
	defer func() { _ = log.Close() }()

	command := r.consumer.command
	if handlerURL == "" {
		command = r.consumer.inProcess
	} else {
		command = slices.Concat(command, []string{"--http", handlerURL})
	}
	command = slices.Concat(command, []string{
		"--queue", r.endpoint + "/" + emulator.Account + "/" + r.source,
		"--concurrency", strconv.Itoa(concurrency), "--endpoint-url", r.endpoint,
	})
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, log, log
	cmd.Env = slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "XDG_STATE_HOME=" + home,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=" + emulator.Region,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + r.endpoint,
	}, r.env, env)
	if err := cmd.Start(); err != nil {
		return process{}, err
	}
	var stopped atomic.Bool
	r.background.Go(func() {
		if _ = cmd.Wait(); stopped.Load() { // ProcessState says how it ended
			return
		}
		const tailBytes = 2000
		output, _ := os.ReadFile(log.Name())
		r.abort(fmt.Errorf("the consumer ended early (%s):\n%s", cmd.ProcessState, output[max(0, len(output)-tailBytes):]))
	})
	return process{cmd.Process.Pid, func() {
		stopped.Store(true)
		_ = cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended, which was reported
	}}, nil
}

// usage is the kernel's account of a process.
type usage struct {
	cpu                  time.Duration // user and system
	residentMiB, peakMiB float64
}

func readUsage(pid int) (usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := proc.NewStatus()
	if err != nil {
		return usage{}, err
	}
	const mebibyte = 1 << 20
	return usage{time.Duration(stat.CPUTime() * float64(time.Second)), float64(status.VmRSS) / mebibyte, float64(status.VmHWM) / mebibyte}, nil
}

// freeAddress finds a loopback port for a consumer to listen on.
func freeAddress() string {
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()
	return server.Listener.Addr().String()
}
