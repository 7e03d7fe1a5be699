package alarms

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/smithy-go/middleware"

	"github.com/sqsward/sqsward/internal/emulator"
)

func TestMissingDashboardIsRecognisedOnLocalStack(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.SetFaults(func(call emulator.Call) (fault emulator.Fault) {
			if call.Operation == "GetDashboard" {
				fault.Err = &emulator.Error{Code: "InvalidParameterValue", Type: "InvalidParameterValueException", Message: "Dashboard does not exist."}
			}
			return fault
		})
		w.changed(w.Apply, w.cfg)
		if w.Calls()["PutDashboard"] != 1 {
			t.Error("no dashboard was made")
		}
		w.changed(w.Delete, w.cfg)
	})
}

func TestDrillPassesWhereHistoryIsNeitherFilteredNorOrdered(t *testing.T) {
	ignore := middleware.InitializeMiddlewareFunc("LocalStack", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		if history, ok := in.Parameters.(*cloudwatch.DescribeAlarmHistoryInput); ok {
			history.HistoryItemType, history.ScanBy = "", "TimestampAscending"
		}
		return next.HandleInitialize(ctx, in)
	})
	inWorld(t, func(_ *testing.T, w *world) {
		cfg := w.AWSConfig()
		cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error { return stack.Initialize.Add(ignore, middleware.After) })
		w.Client = New(cfg)
		w.applyWithListener()
		w.wantTest(Published, "")
	})
}
