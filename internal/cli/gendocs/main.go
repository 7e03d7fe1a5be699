// Reference writes the references for flags and keys from the code. Run it with scripts/reference.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/cli"
	"github.com/sqsward/sqsward/internal/configspec"
)

const notice = "<!-- Written by scripts/reference from the code. Do not edit. -->\n\n"

func main() {
	log.SetFlags(0)
	check := flag.Bool("check", false, "write nothing, and fail if a page is out of date")
	flag.Parse()
	if err := update(filepath.Join("docs", "reference"), *check); err != nil {
		log.Fatal(err)
	}
}

func update(dir string, check bool) error {
	for name, text := range map[string]string{"flags.md": flagsPage(cli.Commands()), "keys.md": keysPage(configspec.Keys[config.Config]())} {
		path := filepath.Join(dir, name)
		if current, err := os.ReadFile(path); err == nil && string(current) == text {
			continue
		}
		if check {
			return fmt.Errorf("%s is out of date: run scripts/reference", path)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func flagsPage(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(notice + "# Commands and flags\n\nA flag with a key can also be set in the [configuration](../configuration.md). These flags work with every command.\n")
	writeFlags(&page, root.PersistentFlags())
	writeCommands(&page, root)
	return page.String()
}

func writeCommands(page *strings.Builder, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() || cmd.Name() == "completion" {
			continue
		}
		description := cmd.Long
		if description == "" {
			description = cmd.Short + "."
		}
		fmt.Fprintf(page, "\n## %s\n\n%s\n", strings.TrimSuffix(cmd.UseLine(), " [flags]"), strings.TrimSpace(description))
		if cmd.HasExample() && !cmd.HasSubCommands() {
			fmt.Fprintf(page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		}
		writeFlags(page, cmd.LocalFlags())
		writeCommands(page, cmd)
	}
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	page.WriteString("\n| flag | default | key | meaning |\n|---|---|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		placeholder, help := pflag.UnquoteUsage(f)
		value := f.DefValue
		if value == "false" || value == "0" || value == "[]" {
			value = ""
		}
		writeRow(page, code(strings.TrimSpace("--"+f.Name+" "+placeholder)), code(value), code(strings.Join(f.Annotations[cli.KeyAnnotation], "")), prose(help))
	})
}

func keysPage(keys []configspec.Key) string {
	var page strings.Builder
	page.WriteString(notice + "# Configuration keys\n\nHow values are written is in [Configuration](../configuration.md).\n\n" +
		"| key | variable | type | default | meaning |\n|---|---|---|---|---|\n")
	writeKeys(&page, "", keys, nil)
	return page.String()
}

// writeKeys leaves out the keys of a list's entries that repeat a top-level key.
func writeKeys(page *strings.Builder, prefix string, keys []configspec.Key, repeated map[string]bool) {
	for _, key := range keys {
		if repeated[key.Name] {
			continue
		}
		writeRow(page, code(prefix+key.Name), code(key.Env), key.Type, code(key.Default), prose(key.Help)+limits(key))
		inherited := map[string]bool{}
		for _, top := range keys {
			inherited[top.Name] = key.Name == "queues" && top.Name != "queue"
		}
		writeKeys(page, prefix+key.Name+"[].", key.Fields, inherited)
	}
}

func limits(key configspec.Key) string {
	var text string
	switch {
	case len(key.Enum) > 0:
		text = " One of `" + strings.Join(key.Enum, "`, `") + "`."
	case key.Min != "" && key.Max != "":
		text = fmt.Sprintf(" From %s to %s.", key.Min, key.Max)
	case key.Min != "":
		text = " At least " + key.Min + "."
	case key.Max != "":
		text = " At most " + key.Max + "."
	}
	if key.Secret {
		text += " Secret."
	}
	return text
}

func writeRow(page *strings.Builder, cells ...string) {
	for _, cell := range cells {
		page.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	page.WriteString("|\n")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

var prose = strings.NewReplacer("\n", " ", "<", "&lt;", "*", `\*`, "$", `\$`).Replace
