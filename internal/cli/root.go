package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/problem"
)

// Commands gives the tree of commands, for the reference.
func Commands() *cobra.Command { return newRootCommand(newApp(Process{})) }

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "sqsward",
		Short: "Consume SQS queues and look after their dead letters",
		Long: `Consume SQS queues and look after their dead letters.

A flag overrides an SQSWARD_* variable, which overrides sqsward.yaml.
Exit codes: 0 done, 1 failed, 2 wrong usage or configuration, 3 found trouble.`,
		Example: `  sqsward demo
  sqsward setup --queue jobs
  sqsward work --queue jobs --http http://127.0.0.1:8080/jobs
  sqsward status --queue jobs`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.start(cmd) },
	}
	root.SetArgs(append([]string{}, a.process.Args...)) // given nil, cobra reads os.Args
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	root.Flags().Bool("version", false, "Print the version.") // cobra's own would take -v for ever
	flags := root.PersistentFlags()
	flags.StringVar(&a.configFile, "config", "", "Configuration `file`: YAML, JSON, TOML or .env. By default sqsward.yaml, if it is here.")
	for name, key := range map[string]string{
		"queue": "queue", "dlq": "dlq", "region": "region", "profile": "profile",
		"endpoint-url": "endpoint_url", "log-level": "log.level", "log-format": "log.format",
	} {
		a.bindTo(flags, name, key)
	}
	addGroup(root, "Try it:", newDemoCommand(a), newLocalCommand(a))
	addGroup(root, "Set it up:", newInitCommand(a), newConfigCommand(a), newSetupCommand(a), newAlarmsCommand(a), newNotifyCommand(a), newDoctorCommand(a))
	addGroup(root, "Run it:", newSendCommand(a), newWorkCommand(a), newStatusCommand(a), newJobsCommand(a), newConsoleCommand(a), newPauseCommand(a), newResumeCommand(a), newHealthCommand(a))
	addGroup(root, "When messages fail:", newDLQCommand(a), newRedriveCommand(a), newHistoryCommand(a), newEraseCommand(a))
	root.AddCommand(newVersionCommand(a))
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	help, _, _ := root.Find([]string{"help"}) // it has just been added
	help.Args = refuseUnknownTopic
	addCompletions(root)
	refuseUnknownCommands(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// refuseUnknownCommands makes a misspelt subcommand or a stray word an error.
// Cobra would print the group's help, or pass the word over.
func refuseUnknownCommands(group *cobra.Command) {
	for _, cmd := range group.Commands() {
		refuseUnknownCommands(cmd)
	}
	if group.Runnable() {
		if group.Args == nil {
			group.Args = cobra.NoArgs
		}
		return
	}
	group.SuggestionsMinimumDistance = 2
	group.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return problem.Invalidf("unknown command %q; did you mean %s %s?", args[0], cmd.CommandPath(), near[0])
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	withoutConfig(group).RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

// refuseUnknownTopic does the same for "sqsward help NAME".
func refuseUnknownTopic(help *cobra.Command, args []string) error {
	topic, rest, err := help.Root().Find(args)
	if err != nil || !topic.HasSubCommands() {
		return err
	}
	return topic.ValidateArgs(rest)
}

const noConfigAnnotation = "sqsward.no-config"

// withoutConfig makes cmd ignore the configuration file and
// SQSWARD_* variables, so that a fault in them cannot stop it. Flags still count.
func withoutConfig(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{noConfigAnnotation: "true"}
	return cmd
}

func readsConfig(cmd *cobra.Command) bool {
	return cmd.Annotations[noConfigAnnotation] == "" && cmd.Name() != cobra.ShellCompRequestCmd
}
