package sqsclient

import (
	"context"
	"reflect"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyendpoints "github.com/aws/smithy-go/endpoints"
)

// remembering spares each call the SDK's endpoint rules, whose answer depends
// on nothing but their parameters. A resolver of the user's own may vary, and
// is left alone.
func remembering(resolver sqs.EndpointResolverV2) sqs.EndpointResolverV2 {
	known := reflect.TypeFor[sqs.EndpointParameters]().NumField() == reflect.TypeFor[endpointKey]().NumField()
	if !known || reflect.TypeOf(resolver) != reflect.TypeOf(sqs.NewDefaultEndpointResolverV2()) {
		return resolver
	}
	return &endpointMemo{next: resolver}
}

// endpointKey is sqs.EndpointParameters by value.
type endpointKey struct {
	region, endpoint string
	dualStack, fips  bool
}

type endpointMemo struct {
	next    sqs.EndpointResolverV2
	answers sync.Map
}

func (m *endpointMemo) ResolveEndpoint(ctx context.Context, p sqs.EndpointParameters) (smithyendpoints.Endpoint, error) {
	key := endpointKey{aws.ToString(p.Region), aws.ToString(p.Endpoint), aws.ToBool(p.UseDualStack), aws.ToBool(p.UseFIPS)}
	if answer, ok := m.answers.Load(key); ok {
		return answer.(smithyendpoints.Endpoint), nil
	}
	answer, err := m.next.ResolveEndpoint(ctx, p)
	if err == nil {
		m.answers.Store(key, answer)
	}
	return answer, err
}
