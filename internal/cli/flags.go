package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/configspec"
	"github.com/sqsward/sqsward/internal/text/human"
)

// bind gives cmd the flag --name for a configuration key, whose type, help and
// default it takes. The value is then in a.cfg. A flag for a list or map can be repeated.
func (a *app) bind(cmd *cobra.Command, name, key string) *pflag.Flag {
	return a.bindTo(cmd.Flags(), name, key)
}

var configKeys = sync.OnceValue(configspec.Keys[config.Config])

// KeyAnnotation is the annotation in which a flag names the key that it sets.
const KeyAnnotation = "sqsward.key"

func (a *app) bindTo(flags *pflag.FlagSet, name, keyName string) *pflag.Flag {
	i := slices.IndexFunc(configKeys(), func(k configspec.Key) bool { return k.Name == keyName })
	if i < 0 {
		panic("flag --" + name + " is bound to the unknown key " + keyName)
	}
	key := configKeys()[i]
	help := key.Help
	switch {
	case len(key.Enum) > 0:
		help += " One of: " + strings.Join(key.Enum, ", ") + "."
	case key.Type == "list" || key.Type == "map":
		help += " Can be repeated."
	}
	var values []string
	kind := cmp.Or(map[string]string{"map": "NAME=value", "list": "value"}[key.Type], key.Type)
	// It only collects text, so that config reads and checks it like any other source.
	flag := flags.VarPF(&parsedValue{kind, key.Default, func(value string) error {
		if (keyName == "queue" || keyName == "dlq") && len(values) > 0 && values[0] != value { // it would silently replace the first
			return fmt.Errorf("--%s takes one queue, and has %s already; list several under %ss in sqsward.yaml, or in SQSWARD_%sS", name, values[0], keyName, strings.ToUpper(keyName))
		}
		values = append(values, value)
		a.override("--"+name, keyName, values...)
		return nil
	}}, name, "", help)
	flag.Annotations = map[string][]string{KeyAnnotation: {keyName}}
	if key.Type == "bool" {
		flag.NoOptDefVal = "true"
	}
	return flag
}

// override sets a key as a flag would; name is what errors call it. For
// positional arguments, call it from the command's Args function, which runs
// before the configuration is loaded.
func (a *app) override(name, key string, values ...string) {
	a.overrides = append(a.overrides, config.Flag{Name: name, Key: key, Values: values})
}

// parsedFlag declares a flag whose text, and whose default if it has one, go to parse.
func parsedFlag(cmd *cobra.Command, name, kind, byDefault, help string, parse func(text string) error) {
	if byDefault != "" {
		_ = parse(byDefault) // it is valid
	}
	cmd.Flags().Var(&parsedValue{kind, byDefault, parse}, name, help)
}

type parsedValue struct {
	kind, text string
	parse      func(string) error
}

func (v *parsedValue) Set(text string) error {
	v.text = text
	return v.parse(text)
}

func (v *parsedValue) String() string { return v.text }
func (v *parsedValue) Type() string   { return v.kind }

// durationFlag declares a flag that is no configuration key, but is read like one.
func durationFlag(cmd *cobra.Command, target *time.Duration, name string, value time.Duration, help string) {
	byDefault := "0" // which pflag leaves out of the help
	if value > 0 {
		byDefault = human.FormatDuration(value)
	}
	parsedFlag(cmd, name, "duration", byDefault, help, func(text string) (err error) {
		if *target, err = human.ParseDuration(text); err != nil {
			return fmt.Errorf("it %w", err) // pflag has quoted the text
		}
		return nil
	})
}

// onlyOnce refuses a second use of a flag, which would silently undo the first.
func onlyOnce(cmd *cobra.Command, name, advice string) {
	flag := cmd.Flags().Lookup(name)
	value := flag.Value
	flag.Value = &parsedValue{value.Type(), value.String(), func(text string) error {
		if flag.Changed {
			return errors.New("the flag can be given only once; " + advice)
		}
		return value.Set(text)
	}}
}

// bindOff is bind for a flag that turns off a key which is on by default.
func (a *app) bindOff(cmd *cobra.Command, name, key, help string) {
	flag := a.bind(cmd, name, key)
	value := flag.Value
	flag.Usage, flag.DefValue = help, "false"
	flag.Value = &parsedValue{"bool", "false", func(text string) error {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return err
		}
		return value.Set(strconv.FormatBool(!on))
	}}
}
