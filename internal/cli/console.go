package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/cli/demo"
	"github.com/sqsward/sqsward/internal/console"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/textfile"
)

const (
	consoleAddress = "127.0.0.1:8474"
	shortestToken  = 16
)

var pathPrefix = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*/?$`)

type consoleFlags struct {
	listen, url, tokenFile string
	readOnly, noOpen       bool
}

func (f *consoleFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.listen, "listen", "", "The console's `address`. By default "+consoleAddress+", or a free port if that is taken.")
	cmd.Flags().BoolVar(&f.noOpen, "no-open", false, "Print the console's address, and open no browser.")
}

func newConsoleCommand(a *app) *cobra.Command {
	var flags consoleFlags
	cmd := &cobra.Command{
		Use:   "console",
		Short: "See every queue, and clear a dead-letter queue, in a browser",
		Long: `See every queue, and clear a dead-letter queue, in a browser.

It shows the configured queues, or else all of the Region, and acts with your AWS
credentials. It listens on this machine only, and its address holds a random token.
Stopping it cancels any replay or redrive that it is running.`,
		Example: `  sqsward console
  sqsward console --prefix orders --read-only
  sqsward console --token-file token.txt --url https://ops.example.com/sqsward`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.console(cmd.Context(), flags, console.Options{
				Ops: a.ops, Discover: a.scope.on() || !a.ops.NamesQueues(), Prefix: a.scope.prefix, Selector: a.selector, LettersSelector: a.dlqSelector,
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&flags.readOnly, "read-only", false, "Refuse every change to a queue. Dead letters can still be read and downloaded.")
	cmd.Flags().StringVar(&flags.tokenFile, "token-file", "", "Read the access token from this `file`. Required if other machines can reach the console.")
	cmd.Flags().StringVar(&flags.url, "url", "", "The `URL` at which a proxy serves the console, with any path prefix.")
	return a.share(withStore|withScope, cmd)
}

func (a *app) demoConsole(ctx context.Context, flags consoleFlags) (err error) {
	if a.cfg.EndpointURL != "" {
		return problem.Invalidf("--console runs on the built-in emulator: leave out --endpoint-url")
	}
	shop, err := demo.StartExample(ctx, version(), a.warnf)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shop.Close()) }()
	a.notef("This is an example on a built-in emulator. Nothing leaves this machine, and nothing is kept.")
	selector := func(ref ops.Ref) string { return flagToPaste("--queue", ref.Queue) }
	return a.console(ctx, flags, console.Options{
		Ops: shop.Ops, Fixed: &shop.Fixed, Interval: time.Second, CountLag: 5 * time.Second,
		Selector: selector, LettersSelector: selector,
	})
}

func (a *app) console(ctx context.Context, flags consoleFlags, options console.Options) (err error) {
	options.ReadOnly, options.Explain = flags.readOnly, a.explain
	if options.Token, err = readToken(flags.tokenFile); err != nil {
		return err
	}
	if options.URL, err = flags.publicURL(); err != nil {
		return err
	}
	// A missing Region or profile is better said here than on a page.
	if _, err := options.Ops.AWS(ctx); err != nil {
		return err
	}
	listener, err := flags.open()
	if err != nil {
		return err
	}
	options.Listen = listener.Addr().(*net.TCPAddr)
	if !options.Listen.IP.IsLoopback() {
		a.warnf("other machines can reach %s, and the console itself speaks plain HTTP; put a proxy with TLS in front of it", options.Listen)
	}
	// A terminal that closes must not leave a move task running with no guard.
	ctx, restore := a.surviveHangUp(ctx)
	defer restore()
	c := console.New(options)
	fmt.Fprintf(a.stdout, "The console is at %s\n", c.Address())
	a.notef("Ctrl-C stops it.")
	if a.stdout.terminal && !flags.noOpen {
		openBrowser(c.Ticket())
	}
	return c.Serve(ctx, listener, a.notef)
}

func readToken(file string) (string, error) {
	if file == "" {
		return "", nil
	}
	text, err := textfile.Read(file, 1024)
	if err != nil {
		return "", problem.Invalidf("--token-file: %v", err)
	}
	words := strings.Fields(text)
	if len(words) != 1 || len(words[0]) < shortestToken {
		return "", problem.Invalidf("--token-file %s must hold one word of at least %d characters; openssl rand -hex 24 makes one", file, shortestToken)
	}
	return words[0], nil
}

func (f *consoleFlags) publicURL() (*url.URL, error) {
	if f.url == "" {
		return nil, nil
	}
	u, err := url.Parse(f.url)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || u.RawQuery+u.Fragment != "" || !pathPrefix.MatchString(u.Path) {
		return nil, problem.Invalidf("--url %q is not an address such as https://ops.example.com/sqsward", f.url)
	}
	if local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback(); !local && f.tokenFile == "" {
		return nil, problem.Invalidf("--url %s is for other machines, so it needs a token of your own: pass --token-file", f.url)
	}
	return u, nil
}

func (f *consoleFlags) open() (net.Listener, error) {
	if f.listen == "" {
		listener, err := listenLocally(consoleAddress)
		if err != nil && f.url == "" { // a proxy would not find another port
			return listenLocally("0")
		}
		return listener, err
	}
	if err := f.checkListen(); err != nil {
		return nil, err
	}
	return listenLocally(f.listen)
}

// checkListen leaves what is no address, or is only a port, to listenLocally.
func (f *consoleFlags) checkListen() error {
	if address, err := net.ResolveTCPAddr("tcp", f.listen); err == nil && !address.IP.IsLoopback() && f.tokenFile == "" {
		return problem.Invalidf("other machines could reach --listen %s: use 127.0.0.1, or give sqsward console a --token-file", f.listen)
	}
	return nil
}

// openBrowser says nothing if there is none, as the address has been printed.
func openBrowser(address string) {
	args := []string{"xdg-open", address}
	switch runtime.GOOS {
	case "darwin":
		args[0] = "open"
	case "windows":
		args = []string{"rundll32", "url.dll,FileProtocolHandler", address}
	}
	go func() { _ = exec.Command(args[0], args[1:]...).Run() }()
}
