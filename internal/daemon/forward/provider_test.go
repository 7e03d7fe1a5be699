//go:build unix

package forward

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/failure/provider/providertest"
	"github.com/sqsward/sqsward/worker"
)

const noCredit = "anthropic/no-credit"

func tracebacks(t *testing.T) map[string]string {
	archive, err := txtar.ParseFile("testdata/tracebacks.txtar")
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{}
	for _, file := range archive.Files {
		all[file.Name] = string(file.Data)
	}
	return all
}

func exited(t *testing.T, config CommandConfig, code int, stderr, body string) failure.Note {
	config.Env = map[string]string{"SAID": stderr}
	return failure.Notes(script(t, config, `printf %s "$SAID" >&2; exit `+strconv.Itoa(code)).Handle(t.Context(), &worker.Message{Body: []byte(body)}))
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestAProvidersAnswerIsUnderstoodWhenAnAppPassesItOn(t *testing.T) {
	printed := tracebacks(t)
	for name, a := range providertest.Answers() {
		if a.Stream {
			continue
		}
		_, exception, _ := strings.Cut(failure.ReadStderr(printed["python/"+name]).Fault(), ": ")
		forms := []string{string(a.Body), exception, asJSON(map[string]string{"detail": exception})}
		if a.Provider != "bedrock" {
			forms = append(forms, asJSON(map[string]any{"detail": a.Body}), asJSON([]any{a.Body}))
		}
		for i, form := range forms {
			want, header := a, a.Header()
			if i > 0 {
				header.Del("X-Amzn-Errortype")
			}
			note := failure.Notes(answered(a.Status, header, form, "{}"))
			if a.Kind == "other" && note.Class == "permanent" { // as the status says
				want.Kind = "permanent"
			}
			if wrong := want.Check(note, true); wrong != "" {
				t.Errorf("%s: %s\n%s", name, wrong, form)
			}
		}
	}
}

func TestAProvidersErrorIsUnderstoodInATraceback(t *testing.T) {
	printed := tracebacks(t)
	for name, a := range providertest.Answers() {
		for _, language := range []string{"python", "node"} {
			want, stderr := a, printed[language+"/"+name]
			if language == "python" && name == "openai/in-stream" { // it prints no code
				want.Kind, want.Cause = "other", "exit-1"
			}
			if wrong := want.Check(exited(t, CommandConfig{}, 1, "starting\n"+stderr+"closing\n", "{}"), a.Provider == "gemini"); wrong != "" {
				t.Errorf("%s/%s: %s", language, name, wrong)
			}
		}
	}
}

func TestOnlyTheErrorThatEndedAProgramCounts(t *testing.T) {
	printed := tracebacks(t)
	const (
		own    = "Traceback (most recent call last):\n  File \"app.py\", line 1, in <module>\nRuntimeError: no summary\n"
		during = "\nDuring handling of the above exception, another exception occurred:\n\n"
		group  = "  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: unhandled errors\n  +-+---- 1 ----\n    | "
	)
	blocked := printed["python/"+noCredit]
	for stderr, want := range map[string]string{
		blocked + during + own: "blocked",
		blocked + "\nThe above exception was the direct cause of the following exception:\n\n" + own: "blocked",
		group + strings.ReplaceAll(blocked, "\n", "\n    | "):                                        "blocked",
		blocked + own: "other",
		blocked + strings.Repeat("still working\n", 2000):                           "other",
		printed["python/openai/long-prompt"] + during + own:                         "other",
		printed["node/"+noCredit] + "Error: mine\n    at f (/app.js:1:1)\n":         "other",
		"the user wrote: Your credit balance is too low, 429, insufficient_quota\n": "other",
	} {
		if got := providertest.KindOf(exited(t, CommandConfig{}, 1, stderr, "{}")); got != want {
			t.Errorf("%s, want %s:\n%.2000s", got, want, stderr)
		}
	}
}

func TestAMessageThatQuotesAnErrorHarmsNoOther(t *testing.T) {
	harmless := func(what string, note failure.Note) {
		if t.Helper(); note.Refused || note.Blocked != "" || note.RetryAfter != 0 {
			t.Errorf("%s: %+v", what, note)
		}
	}
	for name, stderr := range tracebacks(t) {
		harmless(name, exited(t, CommandConfig{}, 1, stderr, stderr))
		harmless(name, exited(t, CommandConfig{}, 1, "cannot do:\n"+stderr, strings.ReplaceAll(asJSON(map[string]string{"prompt": stderr}), "o", `\u006f`)))
	}
	harmless("a line", exited(t, CommandConfig{}, 1, "cannot do a\nsqsward-throttled: 12h\n", `{"prompt":"a\nsqsward-throttled: 12h"}`))
	for name, a := range providertest.Answers() {
		body := string(a.Body)
		for _, answer := range []string{
			body, asJSON(a.Body), asJSON(map[string]any{"error": a.Body}), asJSON(map[string]string{"error": "cannot do " + body}),
			asJSON(map[string]any{"detail": []any{map[string]any{"type": "missing", "msg": "Field required", "input": a.Body}}}),
		} {
			harmless(name, failure.Notes(answered(http.StatusBadRequest, nil, answer, body)))
		}
	}
}

func TestAMessageThatQuotesARealBlockIsNotCondemnedByIt(t *testing.T) {
	a := providertest.Answers()[noCredit]
	wantVerdict(t, answered(a.Status, nil, string(a.Body), asJSON(map[string]string{"ticket": string(a.Body)})), verdict{Class: worker.ClassPermanent, Cause: "http-400", Deployment: true})
}

func TestAnAppsOwnErrorIsNotAProviders(t *testing.T) {
	for _, answer := range []string{
		`{"error":{"type":"card_error","code":"card_declined","message":"Your credit balance is too low"}}`,
		`{"code":402,"message":"the customer has not paid"}`, "Your credit balance is too low", `{"error":"insufficient_quota"}`,
	} {
		wantVerdict(t, answered(http.StatusUnprocessableEntity, nil, answer, "{}"), verdict{Class: worker.ClassPermanent, Cause: "http-422"})
	}
}

func TestWhatTheUserSaysOutweighsTheTable(t *testing.T) {
	a, printed := providertest.Answers()[noCredit], tracebacks(t)
	rules := Rules{{Pattern: regexp.MustCompile("credit balance"), Class: worker.ClassPermanent}}
	for what, note := range map[string]failure.Note{
		"a rule on an answer": failure.Notes(rules.Apply(answered(a.Status, nil, string(a.Body), "{}"))),
		"a rule on stderr":    exited(t, CommandConfig{Rules: rules}, 1, printed["python/"+noCredit], "{}"),
		"exit code 65":        exited(t, CommandConfig{}, exitDataError, printed["python/"+noCredit], "{}"),
	} {
		if got := providertest.KindOf(note); got != "permanent" {
			t.Errorf("%s gives %s", what, got)
		}
	}
	if got := providertest.KindOf(exited(t, CommandConfig{}, exitTemporary, printed["python/openai/long-prompt"], "{}")); got != "other" {
		t.Errorf("exit code 75 gives %s", got)
	}
}
