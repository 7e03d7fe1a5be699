package cli

import (
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// builtInExamples are for the commands that cobra brings.
var builtInExamples = map[string]string{
	"sqsward help":                  "  sqsward help work\n  sqsward help dlq replay",
	"sqsward completion":            "  sqsward completion bash\n  sqsward completion zsh",
	"sqsward completion bash":       "  sqsward completion bash > ~/.local/share/bash-completion/completions/sqsward",
	"sqsward completion zsh":        `  sqsward completion zsh > "${fpath[1]}/_sqsward"`,
	"sqsward completion fish":       "  sqsward completion fish > ~/.config/fish/completions/sqsward.fish",
	"sqsward completion powershell": "  sqsward completion powershell | Out-String | Invoke-Expression",
}

// addCompletions makes a shell offer file names only where a file or a program
// is wanted, and a flag's choices where its help lists them.
func addCompletions(cmd *cobra.Command) {
	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	if example, ok := builtInExamples[cmd.CommandPath()]; ok {
		withoutConfig(cmd).Example = example
	}
	if cmd.Name() == "work" {
		cmd.ValidArgsFunction = completeFiles
	}
	register := func(flag *pflag.Flag) {
		if complete := completionOf(flag); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // if the flag has its own, that stays
		}
	}
	cmd.PersistentFlags().VisitAll(register)
	cmd.Flags().VisitAll(register)
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

var (
	completeFiles = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	listedChoices = regexp.MustCompile(`: ([a-z0-9]+(?:(?:, | or )[a-z0-9]+)+)\.`)
	betweenChoice = regexp.MustCompile(`, | or `)
)

func completionOf(flag *pflag.Flag) cobra.CompletionFunc {
	if takes, _ := pflag.UnquoteUsage(flag); takes == "file" || takes == "command" {
		return completeFiles
	}
	if list := listedChoices.FindStringSubmatch(flag.Usage); list != nil {
		return cobra.FixedCompletions(betweenChoice.Split(list[1], -1), cobra.ShellCompDirectiveNoFileComp)
	}
	return nil
}
