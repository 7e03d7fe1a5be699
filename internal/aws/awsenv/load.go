// Package awsenv finds the AWS settings and credentials of the process, and
// turns AWS errors into one clear line with the way out.
package awsenv

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/sqsward/sqsward/internal/problem"
)

// localRegion stands in where a server on this machine needs a Region to sign with.
const localRegion = "us-east-1"

// Options override what the SDK would find by itself. Each may be empty.
type Options struct {
	Region      string
	Profile     string
	EndpointURL string
	// FallbackRegion applies if nothing else names a Region.
	FallbackRegion string
	// Base is used in place of the SDK's variables and files.
	Base *aws.Config
}

// Load gives a configuration with a Region and working credentials, in which
// every call has a deadline. A server on loopback needs neither to be set.
func Load(ctx context.Context, opts Options) (aws.Config, error) {
	cfg, err := opts.find(ctx)
	usesMFA := needsMFA(err)
	if usesMFA {
		cfg, err = opts.find(ctx, askingWith(askNobody))
	}
	if err != nil {
		return aws.Config{}, err
	}
	local := isLoopback(aws.ToString(cfg.BaseEndpoint))
	cfg.Region = cmp.Or(opts.Region, cfg.Region, opts.FallbackRegion)
	if cfg.Region == "" && local {
		cfg.Region = localRegion
	}
	if cfg.Region == "" {
		return aws.Config{}, misconfigured(nil, "no AWS Region is set").with(problem.SetRegion)
	}
	opts.Region = cfg.Region
	switch {
	case opts.Base != nil:
	case local && (fromInstanceMetadata(cfg) || assumesRoleAtAWS(cfg)):
		cfg.Credentials = aws.NewCredentialsCache(credentials.NewStaticCredentialsProvider("test", "test", ""))
	case usesMFA:
		if cfg.Credentials, err = opts.mfaCredentials(ctx); err != nil {
			return aws.Config{}, err
		}
	default:
		if cfg.Credentials, err = opts.checkedCredentials(ctx); err != nil {
			return aws.Config{}, err
		}
	}
	return withCallGuards(cfg), nil
}

func (o Options) find(ctx context.Context, more ...func(*awsconfig.LoadOptions) error) (aws.Config, error) {
	if o.Base != nil {
		cfg := o.Base.Copy()
		if o.EndpointURL != "" {
			cfg.BaseEndpoint = &o.EndpointURL
		}
		return cfg, nil
	}
	cfg, err := awsconfig.LoadDefaultConfig(ctx, append(more,
		awsconfig.WithRegion(o.Region),
		awsconfig.WithSharedConfigProfile(o.Profile),
		awsconfig.WithBaseEndpoint(o.EndpointURL),
		awsconfig.WithHTTPClient(newHTTPClient()))...)
	if missing, ok := errors.AsType[awsconfig.SharedConfigProfileNotExistError](err); ok {
		refusal := misconfigured(err, "there is no AWS profile %q", missing.Profile).with(problem.FindProfile)
		refusal.subject = missing.Profile
		return cfg, refusal
	}
	if err != nil {
		return cfg, misconfigured(err, "the AWS settings cannot be read: %v", err)
	}
	return cfg, nil
}

func isLoopback(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && (strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback())
}
