package workconfig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/sqsward/sqsward/worker"
)

const maxFaultsNamed = 5

// checkAgainstSchema refuses bodies that the JSON Schema in a file does not allow.
func checkAgainstSchema(path string) (worker.Handler, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(schemaFiles{})
	compiler.AssertFormat()
	schema, err := compiler.Compile(path)
	if unread, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, unread.Err
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a valid JSON Schema: %w", path, err)
	}
	return func(_ context.Context, m *worker.Message) error {
		body, err := decodeBody(m.Body)
		if err != nil {
			return err
		}
		if hasOutsizeNumber(body) {
			return invalid("schema: number too large", fmt.Errorf("the body has a number of more than %d digits, which cannot be checked", maxDigits))
		}
		if refusal, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(body)); ok {
			return describeRefusal(refusal)
		}
		return nil
	}, nil
}

// schemaFiles loads a schema and those it refers to, and never uses the network.
type schemaFiles struct{}

func (schemaFiles) Load(url string) (any, error) {
	path, err := jsonschema.FileLoader{}.ToFile(url)
	if err != nil {
		return nil, fmt.Errorf("%s is not a file; save it beside the schema and refer to it by its path", url)
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", path)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		path += fmt.Sprintf(":%d", 1+bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n")))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not JSON: %w", path, err)
	}
	return document, nil
}

// schemaFault is one way in which a body breaks its schema. It names the field
// and the rule, and never the value, which the library's own wording quotes.
type schemaFault struct {
	field   []string
	problem string
}

func describeRefusal(refusal *jsonschema.ValidationError) error {
	faults := schemaFaults(refusal)
	// The library's order varies, and one fault must always have one cause.
	slices.SortFunc(faults, func(a, b schemaFault) int { return strings.Compare(a.String(), b.String()) })
	var named []string
	for _, fault := range faults[:min(len(faults), maxFaultsNamed)] {
		named = append(named, fault.String())
	}
	if more := len(faults) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return invalid(faults[0].cause(), errors.New("the body does not match its schema: "+strings.Join(named, "; ")))
}

func schemaFaults(e *jsonschema.ValidationError) (faults []schemaFault) {
	here := func(problem string) []schemaFault { return []schemaFault{{e.InstanceLocation, problem}} }
	each := func(names []string, problem string) []schemaFault {
		for _, name := range names {
			faults = append(faults, schemaFault{append(slices.Clip(e.InstanceLocation), name), problem})
		}
		return faults
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			faults = append(faults, schemaFaults(cause)...)
		}
		if len(faults) > 0 {
			return faults
		}
	case *kind.Required:
		return each(k.Missing, "is missing")
	case *kind.AdditionalProperties:
		return each(k.Properties, "is not allowed")
	case *kind.Type:
		return here("must be " + strings.Join(k.Want, " or "))
	}
	if keyword := e.ErrorKind.KeywordPath(); len(keyword) > 0 {
		return here("breaks " + keyword[0])
	}
	return here("is not allowed")
}

func (f schemaFault) String() string { return "/" + strings.Join(f.field, "/") + " " + f.problem }

// cause folds indexes away, so that a fault is one cause whichever item has it.
func (f schemaFault) cause() string {
	f.field = slices.Clone(f.field)
	for i, part := range f.field {
		if strings.Trim(part, "0123456789") == "" {
			f.field[i] = "#"
		}
	}
	return "schema: " + f.String()
}
