package cloudwatchsim

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

type dashboard struct {
	body     string
	modified time.Time
	tags     map[string]string
}

var dashboardName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func dashboardARN(name string) string { return wire.ARN("cloudwatch", "", "dashboard/"+name) }

func noDashboard(name string) *wire.Error {
	return notFound("DashboardNotFoundError", "Dashboard "+name+" does not exist")
}

// dashboardProblem says what is wrong with a body, or nothing.
func dashboardProblem(body string) string {
	var document struct {
		Widgets []struct {
			Type       string
			X, Width   int
			Properties *struct {
				Region  string
				Metrics []json.RawMessage
			}
		}
	}
	if json.Unmarshal([]byte(body), &document) != nil || document.Widgets == nil {
		return "it must be a JSON object with a list of widgets"
	}
	metrics := 0
	for _, w := range document.Widgets {
		switch {
		case w.Type == "" || w.Properties == nil:
			return "each widget needs a type and properties"
		case w.X < 0 || w.X+w.Width > 24:
			return "a widget must fit in 24 columns"
		case w.Type == "metric" && len(w.Properties.Metrics) > 0 && w.Properties.Region == "":
			return "a metric widget needs a region"
		case len(w.Properties.Metrics) > 500:
			return "a widget can have at most 500 metrics"
		}
		metrics += len(w.Properties.Metrics)
	}
	if len(document.Widgets) > 500 || metrics > 2500 {
		return "it can have at most 500 widgets and 2500 metrics"
	}
	return ""
}

func (s *Service) putDashboard(_ string, in *cloudwatch.PutDashboardInput) (object, *wire.Error) {
	name, body := aws.ToString(in.DashboardName), aws.ToString(in.DashboardBody)
	if len(name) > 255 || !dashboardName.MatchString(name) {
		return nil, invalid("DashboardName takes 1 to 255 letters, digits, hyphens and underscores.")
	}
	if problem := dashboardProblem(body); problem != "" {
		return nil, &wire.Error{Code: "InvalidParameterInput", Type: "DashboardInvalidInputError", Message: "The dashboard body is invalid: " + problem + "."}
	}
	d := s.dashboards[name]
	if d == nil {
		d = &dashboard{tags: map[string]string{}}
		if err := addTags(d.tags, in.Tags); err != nil {
			return nil, err
		}
	}
	d.body, d.modified, s.dashboards[name] = body, s.clock.Now(), d
	return object{"DashboardValidationMessages": []object{}}, nil
}

func (s *Service) getDashboard(_ string, in *cloudwatch.GetDashboardInput) (object, *wire.Error) {
	name := aws.ToString(in.DashboardName)
	d := s.dashboards[name]
	if d == nil {
		return nil, noDashboard(name)
	}
	return object{"DashboardName": name, "DashboardArn": dashboardARN(name), "DashboardBody": d.body}, nil
}

func (s *Service) listDashboards(_ string, in *cloudwatch.ListDashboardsInput) (object, *wire.Error) {
	var entries []object
	for _, name := range slices.Sorted(maps.Keys(s.dashboards)) {
		if d := s.dashboards[name]; strings.HasPrefix(name, aws.ToString(in.DashboardNamePrefix)) {
			entries = append(entries, object{"DashboardName": name, "DashboardArn": dashboardARN(name), "LastModified": d.modified, "Size": int64(len(d.body))})
		}
	}
	return object{"DashboardEntries": entries}, nil
}

// deleteDashboards deletes those that exist, even if it fails for another.
func (s *Service) deleteDashboards(_ string, in *cloudwatch.DeleteDashboardsInput) (_ object, err *wire.Error) {
	for _, name := range in.DashboardNames {
		if s.dashboards[name] == nil {
			err = noDashboard(name)
		}
		delete(s.dashboards, name)
	}
	return nil, err
}
