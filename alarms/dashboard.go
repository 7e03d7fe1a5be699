package alarms

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/text/advice"
)

type widget struct {
	Type       string         `json:"type"`
	X          int            `json:"x"`
	Y          int            `json:"y"`
	Width      int            `json:"width"`
	Height     int            `json:"height"`
	Properties map[string]any `json:"properties"`
}

// Dashboard returns the name and the JSON body of the queue's dashboard.
func Dashboard(cfg Config, region string) (name, body string) { return cfg.dashboard(region, "") }

func (c Config) dashboard(region, footer string) (name, body string) {
	const width, height, top = 12, 6, 2
	widgets := []widget{{Type: "text", Width: 2 * width, Height: top, Properties: map[string]any{
		"markdown": fmt.Sprintf("Why messages failed: `%s`. After the fix: `%s`.%s",
			advice.Summary.In(region).For(c.selector()), c.wayBack(c.selector(), region), footer),
	}}}
	graph := func(title, stat, queue string, metrics ...string) {
		if queue == "" {
			return
		}
		var lines [][]string
		for _, metric := range metrics {
			lines = append(lines, []string{namespace, metric, "QueueName", queue})
		}
		n := len(widgets) - 1
		widgets = append(widgets, widget{
			Type: "metric", X: n % 2 * width, Y: top + n/2*height, Width: width, Height: height,
			Properties: map[string]any{"title": title, "region": region, "view": "timeSeries", "stat": stat, "period": periodSeconds, "metrics": lines},
		})
	}
	graph("Dead letters", "Maximum", c.DLQ, metricVisible, metricInFlight)
	graph("Oldest dead letter (seconds since it arrived)", "Maximum", c.DLQ, metricAge)
	graph("Backlog", "Maximum", c.Queue, metricVisible, metricInFlight, metricDelayed)
	graph("Oldest waiting message (seconds)", "Maximum", c.Queue, metricAge)
	graph("Messages a minute (receives above deletes are retries)", "Sum", c.Queue, "NumberOfMessagesSent", metricReceived, metricDeleted)
	graph("Empty receives a minute (idle workers)", "Sum", c.Queue, "NumberOfEmptyReceives")

	encoded, _ := json.Marshal(map[string]any{"widgets": widgets}) // strings and numbers always encode
	// Dashboards are global, and a queue's name is unique only within its Region.
	return "sqsward-" + dotless(c.subject()) + "-" + region, string(encoded)
}

func (c *Client) planDashboard(ctx context.Context, p *plan.Plan, cfg Config) error {
	name, want := cfg.dashboard(c.region, ownerMark)
	have, err := c.readDashboard(ctx, name)
	change := Change{Action: plan.Update, Resource: "dashboard", Name: name}
	switch {
	case err != nil:
		return err
	case have == "":
		change.Action = plan.Create
	case !strings.Contains(have, ownerMark):
		p.Keep("dashboard", name, notOurs)
		return nil
	case sameJSON(have, want):
		p.Keep("dashboard", name)
		return nil
	}
	p.Add(change, plan.Call(c.cloudWatch.PutDashboard, &cloudwatch.PutDashboardInput{DashboardName: &name, DashboardBody: &want}))
	return nil
}

// readDashboard returns a dashboard's body, or nothing if there is none.
func (c *Client) readDashboard(ctx context.Context, name string) (string, error) {
	out, err := c.cloudWatch.GetDashboard(ctx, &cloudwatch.GetDashboardInput{DashboardName: &name})
	if err == nil {
		return aws.ToString(out.DashboardBody), nil
	}
	// The error's type and code differ between CloudWatch's protocols, and LocalStack
	// calls the name of a missing dashboard invalid. Ours are all valid.
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	api, ok := errors.AsType[smithy.APIError](err)
	if answered && response.HTTPStatusCode() == http.StatusNotFound || ok && (strings.Contains(api.ErrorCode(), "NotFound") || strings.HasPrefix(api.ErrorCode(), "InvalidParameterValue")) {
		return "", nil
	}
	return "", fmt.Errorf("read dashboard %s: %w", name, err)
}

func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}
