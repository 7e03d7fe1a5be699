package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/configspec"
)

// appKey is the section that belongs to a program which uses the library.
const appKey = "app"

var appKeyPattern = regexp.MustCompile(`^[a-z0-9_]+$`)

// appLeaves lists the settings of Sources.App by their full keys.
func appLeaves(app any) ([]configspec.Field, error) {
	if app == nil {
		return nil, nil
	}
	v := reflect.ValueOf(app)
	if v.Kind() != reflect.Pointer || v.IsNil() || !configspec.IsSection(v.Type()) || len(configspec.Fields(v.Type())) == 0 {
		return nil, fmt.Errorf("config: Sources.App is a %T; pass a pointer to a struct whose fields have tags such as `key:\"model\"`", app)
	}
	if err := checkAppType(v.Type(), appKey, 0); err != nil {
		return nil, fmt.Errorf("config: Sources.App: %w", err)
	}
	leaves := configspec.Leaves(v.Type())
	for i := range leaves {
		leaves[i].Key = join(appKey, leaves[i].Key)
	}
	return leaves, nil
}

// checkAppType refuses what the decoder could not fill.
func checkAppType(t reflect.Type, path string, depth int) error {
	t = configspec.Indirect(t)
	switch name := configspec.TypeName(t); {
	case depth > maxDepth:
		return fmt.Errorf("%s is of a type that contains itself", path)
	case name == "list", name == "map" && t.Key().Kind() == reflect.String:
		return checkAppType(t.Elem(), path, depth+1)
	case slices.Contains([]string{"string", "bool", "int", "number", "duration", "size"}, name):
		return nil
	case !configspec.IsSection(t):
		return fmt.Errorf("%s is a %s; use a string, bool, int, float64 or time.Duration, or a struct, slice or map of them", path, t)
	}
	for _, f := range configspec.Fields(t) {
		if !appKeyPattern.MatchString(f.Key) || !t.FieldByIndex(f.Index).IsExported() {
			return fmt.Errorf("%s must be an exported field, with a key of small letters, digits and _", join(path, f.Key))
		}
		if err := checkAppType(f.Type, join(path, f.Key), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// leaves lists the settings of a section, and at the top level the program's too.
func (d *decoder) leaves(section reflect.Type) []configspec.Field {
	if section != configType {
		return configspec.Leaves(section)
	}
	return slices.Concat(configspec.Leaves(section), d.app)
}

// isForAnotherProgram reports whether a key or a variable is under app, where
// this program has no keys. So the command can read a Go service's file.
func (d *decoder) isForAnotherProgram(name string) bool {
	return d.app == nil && (within(strings.ToLower(name), appKey) || strings.HasPrefix(strings.ToUpper(name), configspec.EnvName(appKey)+"_"))
}
