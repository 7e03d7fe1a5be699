package jqedit

import (
	"errors"
	"fmt"
)

// CompileEdit is Compile for an edit, and refuses one that would drop most of
// the body. Its errors start with the word "edit".
func CompileEdit(expression string) (*Program, error) {
	program, err := Compile(expression)
	switch {
	case err != nil:
		return nil, fmt.Errorf("edit: %w", err)
	case program.Narrows():
		return nil, errors.New(`edit outputs only a part of the body, so the rest would be lost; ` +
			`give the whole path, as in '.customer.country = "GB"', or write '. = (…)' to send only that part`)
	}
	return program, nil
}

// CompileWhere is Compile for a condition, and refuses one that would select
// everything by mistake. Its errors start with the word "where".
func CompileWhere(expression string) (*Program, error) {
	program, err := Compile(expression)
	switch {
	case err != nil:
		return nil, fmt.Errorf("where: %w", err)
	case program.Assigns():
		return nil, errors.New("where assigns to a field, so it would match every message; use == to compare")
	}
	return program, nil
}
