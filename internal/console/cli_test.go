package console_test

import (
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/internal/cli"
	"github.com/sqsward/sqsward/internal/console"
)

// The command line imports the console, so only a test outside the package can import it.
func init() {
	console.RunCommand = func(ctx context.Context, args, env []string, account aws.Config, output io.Writer) int {
		return cli.Run(ctx, cli.Process{Args: args, Env: env, AWS: &account, Stderr: output})
	}
}
