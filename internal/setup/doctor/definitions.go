package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
)

// oldFaults says what was wrong with the alarms of earlier releases.
var oldFaults = map[alarms.Kind]string{
	alarms.Growing:  "can fire on one stray count of messages in flight",
	alarms.Expiring: "misses a dead letter that has been read three times",
	alarms.Behind:   "fires on a long job even when no message is waiting",
}

// checkDefinitions compares the alarms that have sqsward's names with those that it would make now.
func (e *exam) checkDefinitions(all []types.MetricAlarm) {
	cfg := alarms.Config{Queue: e.source.Name, DLQ: e.report.DLQ, QueueRetention: e.source.Retention, DLQRetention: e.dlqRetention}
	for _, kind := range slices.Sorted(maps.Keys(oldFaults)) {
		definition := alarms.Recommended(cfg, e.aws.Region)[kind]
		i := slices.IndexFunc(all, func(a types.MetricAlarm) bool {
			return definition != nil && aws.ToString(a.AlarmName) == *definition.AlarmName
		})
		if i < 0 {
			continue
		}
		have := all[i]
		if kind == alarms.Behind { // its threshold is the user's to choose
			cfg.MaxAge = time.Duration(aws.ToFloat64(have.Threshold) * float64(time.Second))
			definition = alarms.Recommended(cfg, e.aws.Region)[kind]
		}
		haveMeasures, haveWait := measuresAndWait(have)
		wantMeasures, wantWait := measuresAndWait(cwclient.AsAlarm(definition))
		finding := Finding{Check: "alarm-definition", Severity: Warning, Summary: fmt.Sprintf("Alarm %s is out of date.", *definition.AlarmName), Fix: e.apply("")}
		switch {
		case !maps.Equal(haveMeasures, wantMeasures):
			finding.Reason = "Its metrics differ from those that this release uses. The alarm of an earlier release " + oldFaults[kind] + "."
		case haveWait > wantWait && kind != alarms.Growing && e.dlqRetention > 0:
			finding.Reason = "It was created for a different retention period, so SQS may delete a message before it fires."
		default:
			continue
		}
		if !strings.HasSuffix(aws.ToString(have.AlarmDescription), cwclient.OwnerMark) {
			finding.Fix = "It was created from a template, so generate the template again and deploy it: " + e.setup(" --emit cloudformation") + ", or --emit terraform."
		}
		e.add(finding)
	}
}

// measuresAndWait also gives the seconds that an alarm on an age or a lasting depth takes to fire.
func measuresAndWait(alarm types.MetricAlarm) (map[string]string, float64) {
	measures, period := cwclient.Measures(alarm)
	return measures, aws.ToFloat64(alarm.Threshold) + float64(period)*float64(aws.ToInt32(alarm.EvaluationPeriods))
}
