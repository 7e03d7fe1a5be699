package archive

import (
	"encoding/csv"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/failure"
)

var sample = dlq.Letter{
	ID: "m-1", Cause: "http-422", Source: "jobs", SentAt: time.UnixMilli(1_800_000_000_123).UTC(), ReceiveCount: 3,
	Message: dlq.Message{
		Body: "{\"a\":\"<é>\"}\r\n\u009b\u202e", GroupID: "g", TraceHeader: "Root=1",
		Attributes: map[string]dlq.Attribute{"n": {Type: "Number.id", Value: "9007199254740993"}, "raw": {Type: "Binary", Binary: []byte{0, 255}}},
	},
}

// Archives outlive releases, so this line must stay readable for ever.
const sampleLine = `{"version":1,"id":"m-1","cause":"http-422","source":"jobs","body":"{\"a\":\"<é>\"}\r\n\u009b\u202e",` +
	`"attributes":{"n":{"type":"Number.id","value":"9007199254740993"},"raw":{"type":"Binary","binary":"AP8="}},` +
	`"group_id":"g","trace_header":"Root=1","sent_at":"2027-01-15T08:00:00.123Z","receive_count":3}` + "\n"

const receiveOutput = `{
    "Messages": [
        {
            "MessageId": "m-1",
            "ReceiptHandle": "AQEB",
            "Body": "{\"a\":\"<\u00e9>\"}\r\n\u009b\u202e",
            "Attributes": {
                "SentTimestamp": "1800000000123", "ApproximateReceiveCount": "3", "MessageGroupId": "g", "AWSTraceHeader": "Root=1"
            },
            "MessageAttributes": {
                "n": {"StringValue": "9007199254740993", "DataType": "Number.id"},
                "raw": {"BinaryValue": "AP8=", "DataType": "Binary"}
            }
        }
    ]
}
`

func readAll(text string) (letters []dlq.Letter, problems []string) {
	for l, err := range Read(strings.NewReader(text)) {
		if err != nil {
			problems = append(problems, err.Error())
		} else {
			letters = append(letters, l)
		}
	}
	return letters, problems
}

func TestTheFormatIsStable(t *testing.T) {
	var text strings.Builder
	w := NewWriter(&text)
	if err := errors.Join(w.Write(sample), w.Flush()); err != nil || text.String() != sampleLine {
		t.Errorf("wrote %s, %v", &text, err)
	}
	if letters, problems := readAll(sampleLine); problems != nil || !reflect.DeepEqual(letters, []dlq.Letter{sample}) {
		t.Errorf("read %+v, %q", letters, problems)
	}
}

func TestEveryWayOfSavingGivesTheSameMessages(t *testing.T) {
	oneLine := strings.ReplaceAll(receiveOutput, "\n", "")
	list := receiveOutput[strings.Index(receiveOutput, "[") : strings.LastIndex(receiveOutput, "]")+1]
	utf16 := "\xff\xfe"
	for _, r := range strings.Repeat(receiveOutput, 2) {
		utf16 += string([]byte{byte(r), 0})
	}
	for name, text := range map[string]string{
		"two receives":       receiveOutput + "{}\n" + receiveOutput,
		"no line between":    strings.TrimSpace(receiveOutput) + receiveOutput,
		"compact":            oneLine + "\n" + oneLine,
		"--query Messages":   list + "\nnull\n" + list,
		"PowerShell":         utf16,
		"joined in Notepad":  strings.Repeat("\ufeff "+strings.TrimSpace(sampleLine)+" \r\n\r\n", 2),
		"export and receive": sampleLine + receiveOutput,
		"export made a list": "[\n" + strings.TrimSpace(sampleLine) + ",\n" + sampleLine + "]",
	} {
		letters, problems := readAll(text)
		if len(letters) != 2 || problems != nil {
			t.Errorf("%s: %d letters, %q", name, len(letters), problems)
		}
		for _, l := range letters {
			if diff := cmp.Diff(sample.Message, l.Message); diff != "" || !l.SentAt.Equal(sample.SentAt) {
				t.Errorf("%s: sent at %v\n%s", name, l.SentAt, diff)
			}
		}
	}
}

func TestTimesAndCountsAreReadHoweverTheyAreSpelt(t *testing.T) {
	want := time.Date(2027, 1, 15, 8, 0, 0, 0, time.UTC)
	for _, when := range []string{
		`"2027-01-15 08:00:00Z"`, `"2027-01-15 08:00:00"`, `"2027-01-15 08:00:00.000 UTC"`, `" 2027-01-15t08:00:00z "`, `"2027/01/15 08:00"`,
		`"2027-01-15T13:30:00+0530"`, `"2027-01-15 03:00:00-05"`, `"2027-01-15 09:00:00 +01:00"`, `1800000000`, `"1800000000000"`,
	} {
		letters, problems := readAll(`{"Version":"1","Body":"<2027-01-15 08:00>","sent_at":` + when + `,"expires_at":"","receive_count":3.0,` +
			`"attributes":{"time":{"type":"Number","value":"3.0"}},"record":{"attempts":[{"receive_count":"2","time":` + when + `}]}}`)
		if len(letters) != 1 {
			t.Errorf("%s: %q", when, problems)
			continue
		}
		l := letters[0]
		if !l.SentAt.Equal(want) || !l.Last().Time.Equal(want) || l.ReceiveCount != 3 || l.Last().ReceiveCount != 2 {
			t.Errorf("%s: read %+v with %+v", when, l, l.Last())
		}
		if l.Body != "<2027-01-15 08:00>" || l.Attributes["time"].Value != "3.0" {
			t.Errorf("%s: the message became %+v", when, l.Message)
		}
	}
}

func TestDamageIsReportedByLineAndSpoilsNoOtherLine(t *testing.T) {
	for line, want := range map[string]string{
		sampleLine[:70]:               "cut short",
		`{"version":1,"attributes":{`: "cut short",
		`{"ver`:                       "not valid JSON",
		`{`:                           "cut short",
		`not json`:                    "not valid JSON",
		`{"order":7}`:                 "not recognised",
		`{"version":1,"body":"x","sent_at":"15/01/2027"}`:                               "not written like",
		`{"version":2,"body":"x"}`:                                                      "upgrade",
		`{"version":1,"body":{"a":1}}`:                                                  "body cannot be a JSON object",
		`{"version":1,"body":""}`:                                                       "body is empty",
		`{"version":1,"body":"\u0000"}`:                                                 "U+0000",
		`{"version":1,"body":"\ud800"}`:                                                 "surrogate",
		"{\"version\":1,\"body\":\"\xe9\"}":                                             "UTF-8",
		`{"version":1,"body":"x","attributes":{"a":{"type":"Binary","binary":"*"}}}`:    "base64",
		`{"version":1,"body":"x","attributes":{"a":{"type":"Number","value":"1,5"}}}`:   "not a number",
		`{"version":1,"body":"x","attributes":{"aws.a":{"type":"String","value":"x"}}}`: "name",
		`{"Messages":[{"Body":"x","MessageAttributes":{"a":{"DataType":"String"}}}]}`:   "message 1",
	} {
		letters, problems := readAll(sampleLine + "\n" + line + "\n" + sampleLine)
		if len(letters) != 2 || len(problems) != 1 || !strings.HasPrefix(problems[0], "line 3: ") || !strings.Contains(problems[0], want) {
			t.Errorf("%s: %d letters, %q; want %q", line, len(letters), problems, want)
		}
	}
	if _, problems := readAll(sampleLine + strings.Replace(receiveOutput, `"AQEB",`, `AQEB,`, 1)); len(problems) != 1 || !strings.HasPrefix(problems[0], "line 6: ") {
		t.Errorf("inside indented JSON: %q", problems)
	}
}

func TestABadMessageInAListSpoilsNoOther(t *testing.T) {
	letters, problems := readAll(`{"Messages":[{"Body":"a"},{"Body":""},{"MessageId":"3"},{"Body":"d"}]}`)
	if len(letters) != 2 || letters[0].Body != "a" || letters[1].Body != "d" || len(problems) != 2 ||
		problems[0] != "line 1: message 2: the body is empty" || !strings.HasPrefix(problems[1], "line 1: message 3: ") {
		t.Errorf("read %+v, %q", letters, problems)
	}
}

func TestFormulasStayTextInCSV(t *testing.T) {
	for body, want := range map[string]string{
		"=1+1": "'=1+1", " \t@SUM(A1)": "' \t@SUM(A1)", "-2": "'-2", "+a": "'+a", "a,\"b\"\n=c": "a,\"b\"\n=c",
		strings.Repeat("x", 40_000): strings.Repeat("x", maxCell-len("…")) + "…",
	} {
		var text strings.Builder
		w, _ := NewCSVWriter(&text)
		l := dlq.Letter{Message: dlq.Message{Body: body}, Record: &failure.Record{Attempts: []failure.Attempt{{Error: body}}}}
		if err := errors.Join(w.Write(l), w.Flush()); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
		if err != nil || rows[1][9] != want || rows[1][14] != want {
			t.Errorf("%.20q is written as %.200q, %v", body, rows[1:], err)
		}
		if _, problems := readAll(text.String()); len(problems) != 1 || problems[0] != ErrCSV.Error() {
			t.Errorf("reading CSV back: %q", problems)
		}
	}
}

func TestAnArchiveGrowsEvenAfterALineWasCutShort(t *testing.T) {
	path := filepath.Join(t.TempDir(), "archive.jsonl")
	if err := os.WriteFile(path, []byte(sampleLine+sampleLine[:50]), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Append(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(file.Write(sample), file.Sync(), file.Close()); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); string(text) != sampleLine+sampleLine[:50]+"\n"+sampleLine {
		t.Errorf("the archive holds %s", text)
	}
}

func TestWhatCouldNotKeepAnArchiveIsRefused(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(notes, []byte("my notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{os.DevNull, dir, notes, filepath.Join(dir, "absent", "a.jsonl")} {
		if _, err := Append(path); err == nil {
			t.Errorf("%s was accepted", path)
		}
	}
}
