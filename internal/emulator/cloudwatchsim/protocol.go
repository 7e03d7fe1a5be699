package cloudwatchsim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"time"

	"github.com/aws/smithy-go/encoding/cbor"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// object is an answer, whose values may be the SDK's types.
type object = map[string]any

// An operation decodes its input and returns the call, ready to run.
type operation func(cbor.Value) (func(*Service, *wire.Request) (object, *wire.Error), error)

func taking[Input any](run func(s *Service, region string, in *Input) (object, *wire.Error)) operation {
	return func(document cbor.Value) (func(*Service, *wire.Request) (object, *wire.Error), error) {
		in := new(Input)
		err := decodeInto(reflect.ValueOf(in).Elem(), document)
		return func(s *Service, req *wire.Request) (object, *wire.Error) {
			if refusal := req.Authorize("cloudwatch:"+req.Operation, resourcesOf(document, req)...); refusal != nil {
				return nil, refusal
			}
			return run(s, req.Region, in)
		}, err
	}
}

// resourcesOf gives what IAM checks a call against: whatever its request names, or else *.
func resourcesOf(document cbor.Value, req *wire.Request) (arns []string) {
	alarm, dashboard := wire.ARN("cloudwatch", req.Region, "alarm:"), dashboardARN("")
	members, _ := document.(cbor.Map)
	for member, prefix := range map[string]string{"AlarmName": alarm, "AlarmNames": alarm, "DashboardName": dashboard, "DashboardNames": dashboard, "ResourceARN": ""} {
		names, _ := members[member].(cbor.List)
		for _, name := range append(names, members[member]) {
			if text, _ := name.(cbor.String); text != "" {
				arns = append(arns, prefix+string(text))
			}
		}
	}
	if len(arns) == 0 || req.Operation == "ListAlarmMuteRules" {
		return []string{"*"}
	}
	return arns
}

var operations = map[string]operation{
	"PutMetricAlarm":          taking((*Service).putAlarm),
	"DescribeAlarms":          taking((*Service).describeAlarms),
	"DescribeAlarmsForMetric": taking((*Service).describeAlarmsForMetric),
	"DeleteAlarms":            taking((*Service).deleteAlarms),
	"SetAlarmState":           taking((*Service).setAlarmState),
	"DescribeAlarmHistory":    taking((*Service).describeHistory),
	"ListAlarmMuteRules":      taking((*Service).listMuteRules),
	"TagResource":             taking((*Service).tag),
	"UntagResource":           taking((*Service).untag),
	"ListTagsForResource":     taking((*Service).listTags),
	"PutDashboard":            taking((*Service).putDashboard),
	"GetDashboard":            taking((*Service).getDashboard),
	"ListDashboards":          taking((*Service).listDashboards),
	"DeleteDashboards":        taking((*Service).deleteDashboards),
	"PutMetricData":           taking((*Service).putMetricData),
	"GetMetricData":           taking((*Service).getMetricData),
	"GetMetricStatistics":     taking((*Service).getMetricStatistics),
}

// API is the service as clients see it.
type API struct {
	Service *Service
	// JSON selects AWS JSON 1.0, which the aws CLI speaks, over RPC v2 CBOR.
	JSON bool
}

const maxRequestBytes = 1 << 20

// Decode reads a request.
func (a API) Decode(req *wire.Request) (wire.Action, *wire.Error) {
	op, ok := operations[req.Operation]
	if !ok {
		return wire.Action{}, wire.Unsupported("the CloudWatch operation " + req.Operation)
	}
	if len(req.Body) > maxRequestBytes {
		return wire.Action{}, &wire.Error{Status: http.StatusRequestEntityTooLarge, Code: "RequestEntityTooLarge", Message: "Request size exceeded 1048576 bytes"}
	}
	document, err := a.parse(req.Body)
	if err != nil {
		return wire.Action{}, wire.Errorf("SerializationException", "%v", err)
	}
	run, err := op(document)
	if err != nil {
		return wire.Action{}, wire.Errorf("SerializationException", "The sqsward emulator cannot read this request: %v", err)
	}
	return wire.Action{Run: func(wire.Mischief) ([]byte, *wire.Error) {
		a.Service.mu.Lock()
		defer a.Service.mu.Unlock()
		if a.Service.throttles(req) {
			return nil, wire.Errorf("Throttling", "Rate exceeded")
		}
		out, err := run(a.Service, req)
		if err != nil {
			return nil, err
		}
		return a.format(out), nil
	}}, nil
}

var callsPerSecond = map[string]time.Duration{"PutMetricAlarm": 3, "SetAlarmState": 3, "DescribeAlarms": 9, "PutDashboard": 10, "ListAlarmMuteRules": 50}

// throttles allows two seconds' calls at once, and then the steady rate. AWS does not state its burst.
func (s *Service) throttles(req *wire.Request) bool {
	rate := callsPerSecond[req.Operation]
	if rate == 0 || req.Operation == "PutMetricAlarm" && s.opts.AnyAlarmRate {
		return false
	}
	return !s.quota.Take(req.Region+" "+req.Operation, s.clock.SinceEpoch(), s.span(1)/rate, 2*s.span(1))
}

func (a API) parse(body []byte) (cbor.Value, error) {
	if len(body) == 0 {
		return cbor.Map{}, nil
	}
	if !a.JSON {
		return cbor.Decode(body)
	}
	var document any
	err := json.Unmarshal(body, &document)
	return encodeValue(reflect.ValueOf(document)), err
}

func (a API) format(out object) []byte {
	document := encodeValue(reflect.ValueOf(out))
	if a.JSON {
		return []byte(marshal(untagged(document)))
	}
	return cbor.Encode(document)
}

func marshal(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // every number was checked to be finite on its way in
	}
	return string(data)
}

// Success wraps an answer.
func (a API) Success(body []byte) wire.Response {
	header := http.Header{"Content-Type": {"application/cbor"}, "Smithy-Protocol": {"rpc-v2-cbor"}}
	if a.JSON {
		header = http.Header{"Content-Type": {"application/x-amz-json-1.0"}}
	}
	return wire.Response{Status: http.StatusOK, Header: header, Body: body}
}

// Failure writes an error, with the header that gives clients its legacy code.
func (a API) Failure(e *wire.Error) wire.Response {
	resp := a.Success(a.format(object{"__type": "com.amazonaws.cloudwatch#" + cmp.Or(e.Type, e.Code), "message": e.Message, "Message": e.Message}))
	resp.Status = e.HTTPStatus()
	resp.Header.Set("X-Amzn-Query-Error", e.Code+";"+e.Blame())
	return resp
}
