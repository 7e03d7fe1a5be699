package awsenv

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/problem"
)

// ErrNobodyToAsk is what an asker returns where there is no person to ask.
var ErrNobodyToAsk = errors.New("the AWS profile needs an MFA code, and there is no terminal to enter it on")

// mfaSession is the AWS CLI's. The SDK's 15 minutes would ask again during a redrive.
const mfaSession = time.Hour

// mfa keeps each profile's credentials, because a code works only once.
type mfa struct {
	ask       func(device string) (code string, err error)
	mu        sync.Mutex
	byProfile map[string]aws.CredentialsProvider
}

type mfaKey struct{}

// WithMFA lets every Load under ctx ask a person for the code of a profile's
// mfa_serial. They share one session, so the person is asked once.
func WithMFA(ctx context.Context, ask func(device string) (code string, err error)) context.Context {
	return context.WithValue(ctx, mfaKey{}, &mfa{ask: ask, byProfile: map[string]aws.CredentialsProvider{}})
}

func needsMFA(err error) bool {
	_, needs := errors.AsType[awsconfig.AssumeRoleTokenProviderNotSetError](err)
	return needs
}

func askingWith(ask func(device string) (string, error)) func(*awsconfig.LoadOptions) error {
	return awsconfig.WithAssumeRoleCredentialOptions(func(role *stscreds.AssumeRoleOptions) {
		device := aws.ToString(role.SerialNumber)
		role.TokenProvider = func() (string, error) { return ask(device) }
		if role.Duration == 0 {
			role.Duration = mfaSession
		}
	})
}

func askNobody(string) (string, error) { return "", ErrNobodyToAsk }

// mfaCredentials has no deadline of its own, as it waits for a person.
func (o Options) mfaCredentials(ctx context.Context) (aws.CredentialsProvider, error) {
	m, ok := ctx.Value(mfaKey{}).(*mfa)
	if !ok {
		m = &mfa{ask: askNobody, byProfile: map[string]aws.CredentialsProvider{}}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byProfile[o.Profile] == nil {
		cfg, err := o.find(ctx, askingWith(m.ask))
		if err != nil {
			return nil, err
		}
		m.byProfile[o.Profile] = cfg.Credentials
	}
	switch _, err := m.byProfile[o.Profile].Retrieve(ctx); {
	case err == nil:
		return m.byProfile[o.Profile], nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, ErrNobodyToAsk):
		return nil, misconfigured(err, "%v: set the variables that aws configure export-credentials --profile NAME --format env prints, and name no profile", ErrNobodyToAsk)
	case awserr.IsAccessDenied(err):
		return nil, failed(err, "the profile's role cannot be assumed with that MFA code (%v): try again with the next code", rootCause(err))
	default:
		return nil, failed(err, "the profile's role cannot be assumed (%v)", rootCause(err)).with(problem.CheckProfile)
	}
}
