package config

import (
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/internal/configspec"
)

// sample has a field of each kind that the package supports.
type sample struct {
	Name     string            `key:"name"`
	Mode     string            `key:"mode" default:"fast" enum:"fast,very-slow"`
	On       bool              `key:"on" default:"true"`
	Count    int               `key:"max_count" default:"5" min:"1" max:"5000"`
	Rate     float64           `key:"rate"`
	Wait     time.Duration     `key:"wait" default:"1s" max:"30d"`
	Limit    Size              `key:"limit"`
	Level    slog.Level        `key:"level"`
	Optional *int              `key:"optional"`
	Args     []string          `key:"args"`
	Codes    []int             `key:"codes" min:"100"`
	Env      map[string]string `key:"env"`
	Headers  map[string]string `key:"headers" secret:"true"`
	Token    string            `key:"token" secret:"true"`
	Rules    []sampleRule      `key:"rules"`
	HTTP     *sampleRule       `key:"http" choice:"kind"`
	Command  *sampleRule       `key:"command" choice:"kind"`
}

type sampleRule struct {
	Match string `key:"match"`
	Tries int    `key:"tries" default:"3"`
}

func (r *sampleRule) validate(check checker) { check.failIf(r.Match == "", "match", "is missing") }

// decodeSample reads YAML, with variables (by key) over it.
func decodeSample(t *testing.T, text string, variables map[string]string) (sample, *decoder) {
	t.Helper()
	root, err := readYAML(text, origin{rank: rankFile, name: "f.yaml"})
	if err != nil {
		t.Fatal(err)
	}
	d := &decoder{env: map[string]string{"TOKEN": "s3cret"}}
	env := layer{}
	for key, value := range variables {
		env[key] = &node{kind: lineNode, text: value, origin: origin{rank: rankEnv, name: configspec.EnvName(key)}}
	}
	file, _ := d.flatten(root, reflect.TypeFor[sample](), "")
	values, err := merge(file, env)
	if err != nil {
		t.Fatal(err)
	}
	var got sample
	d.section(reflect.ValueOf(&got).Elem(), scope{values: values})
	return got, d
}

func TestEveryKindOfFieldIsReadFromAFileAndFromVariables(t *testing.T) {
	want := sample{
		Name: "007", Mode: "very-slow", Count: 10, Rate: 2.5, Wait: 90 * time.Second, Limit: 64 << 10, Level: slog.LevelWarn,
		Optional: new(0), Args: []string{"1.10", `\d{1,2}`, "null"}, Codes: []int{404, 410},
		Env: map[string]string{"Mixed.Case": "${TOKEN}", "mixed.case": "no"}, Token: "Bearer s3cret",
		Rules: []sampleRule{{"a", 3}, {"b", 1}}, HTTP: &sampleRule{"c", 3},
	}
	fromFile, file := decodeSample(t, `
Name: 007
mode: Very_Slow
on: No
maxCount: "010"
rate: 2.5
wait: 1m 30s
limit: 64 KiB
level: warn
optional: 0
args: [1.10, '\d{1,2}', null]
codes: [404, "410"]
env: {Mixed.Case: "${TOKEN}", mixed.case: no}
token: Bearer ${TOKEN}
rules: [{match: a}, {match: b, tries: 1}]
http.match: c
command:
`, nil)
	fromEnv, env := decodeSample(t, "", map[string]string{
		"name": " 007 ", "mode": "VERY-SLOW", "on": "off", "max_count": "10", "rate": "2.5", "wait": "90s", "limit": "65536",
		"level": "WARN", "optional": "0", "args": `1.10, \d{1,2}, null`, "codes": "404,410",
		"env": "Mixed.Case=${TOKEN},mixed.case=no", "token": "Bearer ${TOKEN}",
		"rules": `[{"match":"a"},{"match":"b","tries":1}]`, "http.match": "c",
	})
	if len(file.faults)+len(env.faults) > 0 {
		t.Fatal(file.faults, env.faults)
	}
	if diff := cmp.Diff([]sample{want, want}, []sample{fromFile, fromEnv}); diff != "" {
		t.Error(diff)
	}
}

func TestAStrongerSourceReplacesTheOtherChoice(t *testing.T) {
	got, _ := decodeSample(t, "http: {match: a}", map[string]string{"command.match": "b"})
	if got.HTTP != nil || got.Command == nil {
		t.Errorf("http = %v, command = %v; want only the command", got.HTTP, got.Command)
	}
}

func TestAllProblemsAreListedWithLineAndKey(t *testing.T) {
	_, d := decodeSample(t, `wait: 30
max_cuont: 3
mode: fsat
codes: [404, 7]
rules:
  - tries: 2
token: ${MISSING}
rate: 1,5
args: a, b
tries: 4
wait: 1s
`, nil)
	for _, want := range []string{
		`f.yaml:1: wait: "30" needs a unit, such as 30s`,
		"f.yaml:2: max_cuont: unknown key; did you mean max_count?",
		`f.yaml:3: mode: "fsat" is not one of fast, very-slow; did you mean fast?`,
		`f.yaml:4: codes[1]: "7" is too small: the least is 100`,
		"f.yaml:6: rules[0].match: is missing",
		"f.yaml:7: token: needs the environment variable MISSING",
		`f.yaml:8: rate: "1,5" is not a number`,
		"f.yaml:9: args: could be one item or several",
		"f.yaml:10: tries: unknown key; did you mean http.tries or command.tries?",
		"f.yaml:11: wait: is set twice; the first is at f.yaml:1",
	} {
		if !strings.Contains(d.faults.Error(), want) {
			t.Errorf("missing %q in:\n%v", want, d.faults)
		}
	}
}
