package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sqsward/sqsward/internal/emulator"
)

// start runs the trial's consumer until ctx ends, and returns its process id.
// Its environment is made afresh, so it can find no real account or settings.
func (r *rig) start(ctx context.Context, handlerURL string, concurrency int, env ...string) (int, error) {
	home, err := os.MkdirTemp(r.scratch, "home-")
	if err != nil {
		return 0, err
	}
	log, err := os.Create(filepath.Join(home, "log"))
	if err != nil {
		return 0, err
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
		return 0, err
	}
	r.background.Go(func() {
		_ = cmd.Wait() // ProcessState says how it ended
		const tailBytes = 2000
		output, _ := os.ReadFile(log.Name())
		r.abort(fmt.Errorf("the consumer ended early (%s):\n%s", cmd.ProcessState, output[max(0, len(output)-tailBytes):]))
		_ = os.RemoveAll(home)
	})
	return cmd.Process.Pid, nil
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
func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
