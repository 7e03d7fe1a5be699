package target

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sqsward/sqsward/internal/problem"
)

// callerTimeout is short, because a private network may have no route to STS.
const callerTimeout = 3 * time.Second

// caller is the account of the credentials, which is asked for once.
type caller struct {
	once         sync.Once
	account, arn string
}

// CallerAccount is the account of the credentials, or empty if STS does not
// say. Asking needs no permission.
func (t *Queue) CallerAccount(ctx context.Context) string { return t.caller(ctx).account }

// CallerARN is the identity of the credentials, or empty if STS does not say.
func (t *Queue) CallerARN(ctx context.Context) string { return t.caller(ctx).arn }

func (t *Queue) caller(ctx context.Context) *caller {
	c := &t.loaded.caller
	c.once.Do(func() {
		// The answer is kept, so it must not depend on one request's being cancelled.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callerTimeout)
		defer cancel()
		if out, err := sts.NewFromConfig(t.AWS).GetCallerIdentity(ctx, nil); err == nil {
			c.account, c.arn = aws.ToString(out.Account), aws.ToString(out.Arn)
		}
	})
	return c
}

// OtherAccount is the queue's account, if that is known not to be the caller's.
func (t *Queue) OtherAccount(ctx context.Context) string {
	owner := cmp.Or(t.Address.Account, t.DLQAddress.Account)
	if owner == "" || cmp.Or(t.CallerAccount(ctx), owner) == owner {
		return ""
	}
	return owner
}

// RequireOwner refuses what only the queue's own account can do, such as
// "watch its metrics".
func (t *Queue) RequireOwner(ctx context.Context, what string) error {
	if owner := t.OtherAccount(ctx); owner != "" {
		return problem.Hintf(problem.OwnersProfile, "these credentials belong to account %s, but %s is in account %s, and only that account can %s", t.CallerAccount(ctx), t.Name(), owner, what)
	}
	return nil
}
