package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/configspec"
)

func newConfigCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "config",
		Short:   "Show the settings, or print their schema",
		Example: "  sqsward config show\n  sqsward config schema > sqsward.schema.json",
	}
	cmd.AddCommand(newConfigShowCommand(a), newConfigSchemaCommand(a))
	return cmd
}

func newConfigShowCommand(a *app) *cobra.Command {
	var changed bool
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Check the settings, and print each with where it came from",
		Long: `Check the settings, and print each with where it came from.

Secrets are masked. It calls no service, and exits 2 if a setting is wrong.
A secret whose ${NAME} is unset is only a warning.`,
		Example: "  sqsward config show --changed\n  sqsward config show --config production.yaml --json",
		RunE: func(*cobra.Command, []string) error {
			if unset, ok := a.cfg.RequireSecrets().(interface{ Unwrap() []error }); ok {
				for _, secret := range unset.Unwrap() {
					a.warnf("%v; only the commands that need this key will fail", secret)
				}
			}
			settings := slices.DeleteFunc(a.cfg.Settings(), func(s config.Setting) bool { return changed && s.IsDefault() })
			if a.json {
				return a.printJSON(map[string]any{"file": a.cfg.File(), "settings": settings})
			}
			rows := make([][]string, len(settings))
			for i, s := range settings {
				rows[i] = []string{s.Key, settingText(s.Value), s.Origin}
			}
			a.stdout.table([]string{"KEY", "VALUE", "FROM"}, rows, nil)
			a.notef("Configuration file: %s", cmp.Or(a.cfg.File(), "none"))
			return nil
		},
	}
	cmd.Flags().BoolVar(&changed, "changed", false, "Leave out the keys that only have their default.")
	return a.share(withJSON, cmd)
}

// settingText writes a value as a variable would hold it.
func settingText(value any) string {
	switch value.(type) {
	case []any, map[string]any:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if encoder.Encode(value) == nil {
			return strings.TrimSpace(text.String())
		}
	}
	return fmt.Sprint(value)
}

func newConfigSchemaCommand(a *app) *cobra.Command {
	return withoutConfig(&cobra.Command{
		Use:     "schema",
		Short:   "Print a JSON Schema of the configuration file, for editors",
		Example: "  sqsward config schema > sqsward.schema.json",
		RunE: func(*cobra.Command, []string) error {
			schema, err := configspec.Schema[config.Config]()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.stdout, "%s\n", schema)
			return err
		},
	})
}
