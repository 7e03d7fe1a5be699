package failure

import "context"

type rulesKey struct{}

// WithRules passes on the function that will be applied to a handler's error. A
// workflow needs it sooner, as it records a step's failure before the handler returns.
func WithRules(ctx context.Context, apply func(error) error) context.Context {
	return context.WithValue(ctx, rulesKey{}, apply)
}

// Ruled gives err as the rules in ctx, if there are any, would have it.
func Ruled(ctx context.Context, err error) error {
	if apply, ok := ctx.Value(rulesKey{}).(func(error) error); ok {
		return apply(err)
	}
	return err
}
