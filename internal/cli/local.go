package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/textfile"
)

func newLocalCommand(a *app) *cobra.Command {
	var address, policyFile string
	var options emulator.Options
	cmd := &cobra.Command{
		Use:   "local",
		Short: "Run an emulator of SQS, CloudWatch and SNS on this machine",
		Long: `Run an emulator of SQS, CloudWatch and SNS on this machine.

It is for development and tests: it keeps everything in memory, and accepts
any credentials. With --policy it checks every call against an IAM policy's
actions and resources, except calls signed with the access key admin.`,
		Example: `  sqsward local
  sqsward local --listen 127.0.0.1:9324 --latency 20ms --alarm-period 2s
  sqsward local --policy worker-policy.json --count-lag 1m`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.AlarmPeriod < 10*time.Millisecond {
				return problem.Invalidf("--alarm-period must be at least 10ms")
			}
			if cmd.Flags().Changed("policy") {
				policy, err := readPolicy(policyFile)
				if err != nil {
					return err
				}
				options.Policy = policy
			}
			listener, err := listenLocally(address)
			if err != nil {
				return err
			}
			return a.serveEmulator(cmd.Context(), listener, options)
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:4566", "The `address` to listen on. Port 0 picks a free one.")
	durationFlag(cmd, &options.Latency, "latency", 0, "Add this much latency to every call.")
	durationFlag(cmd, &options.AlarmPeriod, "alarm-period", time.Minute, "Real time that stands for one minute of metrics and alarms. Lower it to make alarms fire sooner.")
	durationFlag(cmd, &options.CountLag, "count-lag", 0, "How stale the counts of queues and move tasks are. On AWS that can be a minute.")
	cmd.Flags().BoolVar(&options.FairQueues, "fair-queues", true, "Serve the noisy groups of a standard queue last, as AWS does. With =false, the oldest message always goes first.")
	cmd.Flags().StringVar(&policyFile, "policy", "", "Refuse the calls that the IAM policy in this `file` does not allow.")
	return withoutConfig(cmd)
}

func readPolicy(file string) (*emulator.Policy, error) {
	document, err := textfile.Read(file, 1<<20)
	if err != nil {
		return nil, problem.Invalidf("--policy: %v", err)
	}
	policy, err := emulator.ParsePolicy([]byte(document))
	if err != nil {
		return nil, problem.Invalidf("--policy %s is not one IAM policy: %v; sqsward setup --emit iam | jq .worker prints one", file, err)
	}
	return policy, nil
}

func listenLocally(address string) (net.Listener, error) {
	if _, err := strconv.Atoi(address); err == nil {
		address = "127.0.0.1:" + address
	}
	if _, err := net.ResolveTCPAddr("tcp", address); err != nil || address == "" {
		return nil, problem.Invalidf("--listen %q is not an address, such as 127.0.0.1:4566", address)
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use: stop what listens there, or choose another port with --listen", address)
	}
	return listener, err
}

func (a *app) serveEmulator(ctx context.Context, listener net.Listener, options emulator.Options) error {
	bound := *listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() {
		a.warnf("other machines can reach %s, and the emulator does not check credentials", &bound)
	}
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	emu := emulator.New(options)
	defer emu.Close()
	server := &http.Server{Handler: emu, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve reports the outcome

	fmt.Fprintf(a.stdout, "Listening on http://%s\n", &bound)
	a.notef("Everything is lost when this stops. In another terminal:\n  export SQSWARD_ENDPOINT_URL=http://%s\n  sqsward setup --queue jobs", &bound)
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
