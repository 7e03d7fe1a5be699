package telemetry

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
)

// PutLoad publishes one task's report for the scaling policy of its service.
func PutLoad(ctx context.Context, sink Sink, service string, backlog int, busy float64) error {
	return sink.put(ctx, reading{dimension: "Service", name: service, time: time.Now(), metrics: []metric{
		{"Backlog", types.StandardUnitCount, []float64{float64(backlog)}},
		{"Busy", types.StandardUnitNone, []float64{busy}},
	}})
}

type emf struct {
	out       io.Writer
	namespace string
}

// EMF writes lines in the embedded metric format, which CloudWatch Logs turns into metrics.
func EMF(out io.Writer, namespace string) Sink { return emf{out, namespace} }

func (e emf) put(_ context.Context, r reading) error {
	type object = map[string]any
	line := object{r.dimension: r.name}
	var definitions []object
	for _, m := range r.metrics {
		definitions = append(definitions, object{"Name": m.name, "Unit": m.unit})
		if line[m.name] = m.values; len(m.values) == 1 {
			line[m.name] = m.values[0]
		}
	}
	line["_aws"] = object{
		"Timestamp":         r.time.UnixMilli(),
		"CloudWatchMetrics": []object{{"Namespace": e.namespace, "Dimensions": [][]string{{r.dimension}}, "Metrics": definitions}},
	}
	return json.NewEncoder(e.out).Encode(line) // in one write, so that nothing else lands inside it
}

type api struct {
	client    *cloudwatch.Client
	namespace string
}

// API calls PutMetricData.
func API(client *cloudwatch.Client, namespace string) Sink { return api{client, namespace} }

func (a api) put(ctx context.Context, r reading) error {
	input := &cloudwatch.PutMetricDataInput{Namespace: &a.namespace}
	for _, m := range r.metrics {
		datum := types.MetricDatum{
			MetricName: &m.name, Unit: m.unit, Timestamp: &r.time, Values: m.values,
			Dimensions: []types.Dimension{{Name: &r.dimension, Value: &r.name}},
		}
		if len(m.values) == 1 {
			datum.Value, datum.Values = &m.values[0], nil
		}
		input.MetricData = append(input.MetricData, datum)
	}
	_, err := a.client.PutMetricData(ctx, input)
	return awsenv.Explain(err)
}
