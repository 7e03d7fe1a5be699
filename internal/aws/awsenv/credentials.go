package awsenv

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sqsward/sqsward/internal/problem"
)

// metadataWait is how long instance metadata gets to show that this is EC2.
// There it answers in milliseconds; elsewhere the SDK would try for much longer.
const metadataWait = 2 * time.Second

// fromInstanceMetadata reports whether the SDK fell back on its last resort.
func fromInstanceMetadata(cfg aws.Config) bool {
	return aws.IsCredentialsProvider(cfg.Credentials, (*ec2rolecreds.Provider)(nil))
}

// assumesRoleAtAWS reports whether the credentials would come from AWS's own STS.
// The SDK makes that client before it reads AWS_ENDPOINT_URL or a profile's endpoint_url.
func assumesRoleAtAWS(cfg aws.Config) bool {
	isRole := aws.IsCredentialsProvider(cfg.Credentials, (*stscreds.AssumeRoleProvider)(nil)) ||
		aws.IsCredentialsProvider(cfg.Credentials, (*stscreds.WebIdentityRoleProvider)(nil))
	cfg.BaseEndpoint = nil
	return isRole && sts.NewFromConfig(cfg).Options().BaseEndpoint == nil
}

// checkedCredentials fetches credentials once, so that their absence is
// reported as such and not as the failure of some call.
func (o Options) checkedCredentials(ctx context.Context) (aws.CredentialsProvider, error) {
	cfg, err := o.find(ctx) // again, now with the Region that STS needs to assume a role
	if err != nil {
		return nil, err
	}
	provider, wait := cfg.Credentials, metadataWait
	if !fromInstanceMetadata(cfg) {
		provider, wait = aws.NewCredentialsCache(&rereading{options: o, first: cfg.Credentials}), 2*callTimeout
	}
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_, err = provider.Retrieve(limited)
	switch {
	case err == nil:
		return provider, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case fromInstanceMetadata(cfg):
		return nil, misconfigured(err, "no AWS credentials were found: run aws configure or aws sso login, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY").with(problem.FindCredentials)
	}
	return nil, failed(err, "the AWS credentials cannot be fetched (%v): renew them, as with aws sso login", rootCause(err)).with(problem.CheckProfile)
}

// rereading reads the shared files anew at each refresh. The SDK reads them
// once, and so would never see the keys that a helper rotates on disk.
type rereading struct {
	options Options
	first   aws.CredentialsProvider
	used    atomic.Bool
}

func (r *rereading) Retrieve(ctx context.Context) (aws.Credentials, error) {
	if r.used.Swap(true) {
		// A file caught half written must not send us to another source.
		if cfg, err := r.options.find(ctx); err == nil && !fromInstanceMetadata(cfg) {
			return cfg.Credentials.Retrieve(ctx)
		}
		if cache, ok := r.first.(*aws.CredentialsCache); ok {
			cache.Invalidate()
		}
	}
	return r.first.Retrieve(ctx)
}
