package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/configspec"
	"github.com/sqsward/sqsward/internal/problem"
)

func newInitCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a short, commented sqsward.yaml",
		Long: `Write a short, commented sqsward.yaml, or the file that --config names.

It holds the values of --queue, --dlq, --region, --profile and --endpoint-url.
An existing file is never overwritten.`,
		Example: "  sqsward init --queue jobs\n  sqsward init --queue jobs --region eu-west-1 --config production.yaml",
		RunE: func(*cobra.Command, []string) error {
			if a.dryRun {
				_, err := fmt.Fprint(a.stdout, starterFile(a.cfg))
				return err
			}
			path, err := a.starterPath()
			if err == nil {
				err = writeNewFile(path, starterFile(a.cfg))
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Wrote %s. Name your queue and handler in it, then run sqsward setup and sqsward work.\n", path)
			return nil
		},
	}
	return withoutConfig(a.share(withDryRun, cmd))
}

func (a *app) starterPath() (string, error) {
	path := cmp.Or(a.configFile, filepath.Join(a.process.ConfigDir, "sqsward.yaml"))
	if extension := strings.ToLower(filepath.Ext(path)); extension != ".yaml" && extension != ".yml" {
		return "", problem.Invalidf("init writes YAML, so the name %s should end in .yaml", path)
	}
	if a.configFile != "" {
		return path, nil
	}
	// A second file beside one in another format would stop every command.
	existing, err := configspec.Find(a.process.ConfigDir)
	if err != nil {
		return "", problem.Invalid(err)
	}
	return cmp.Or(existing, path), nil
}

func writeNewFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return problem.Invalidf("%s exists already: edit it, or name a new file with --config", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func starterFile(cfg *config.Config) string {
	var where strings.Builder
	if cfg.Queue == "" {
		where.WriteString("# queue: jobs\n")
	}
	// Not from Settings, which masks parts of a URL.
	for _, setting := range [][2]string{
		{"queue", cfg.Queue}, {"dlq", cfg.DLQ}, {"region", cfg.Region}, {"profile", cfg.Profile}, {"endpoint_url", cfg.EndpointURL},
	} {
		if key, value := setting[0], setting[1]; value != "" {
			fmt.Fprintf(&where, "%s: %q\n", key, value)
		}
	}
	return `# sqsward's settings. A flag or an SQSWARD_* variable overrides each of them;
# "sqsward config show" checks this file and prints what is in effect.

# The source queue: a name, URL or ARN. Its redrive policy names its dead-letter queue.
` + where.String() + starterRest
}

const starterRest = `
# What handles a message. Choose one.
handler:
  # http:
  #   url: http://127.0.0.1:8080/jobs  # gets a POST; 2xx is success
  # command:
  #   args: [./handle.sh]              # gets the body on standard input; exit 0 is success

# Messages handled at once, and how long each may take. A duration needs a unit.
# concurrency: 10
# timeout: 5m

# The wait before a retry doubles from base up to max.
# retry:
#   base: 1s
#   max: 15m
`
