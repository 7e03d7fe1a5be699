package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/configspec"
)

// RequireSecrets reports each ${NAME} that is unset in the given keys or
// sections, such as "notify", or in any if none is given. A key that a queue can
// have, such as "handler", stands for that of each queue in [Config.Selected].
//
// Call it before using a secret key of a Config that was loaded with
// [Sources.AllowUnsetSecrets]. For any other Config nothing is unset.
func (c *Config) RequireSecrets(keys ...string) error {
	paths := []string{""}
	if len(keys) > 0 {
		paths = nil
	}
	for _, key := range keys {
		isIn := func(f configspec.Field) bool { return within(f.Key, key) }
		if !slices.ContainsFunc(configspec.Leaves(configType), isIn) {
			return fmt.Errorf("%q is not a key or a section", key)
		}
		paths = append(paths, c.selectedPaths(key)...)
	}
	var needed faults
	for _, f := range c.unset {
		if !slices.ContainsFunc(paths, func(path string) bool { return within(f.key, path) }) {
			continue
		}
		// An inherited value is one mistake, and is named where it was written.
		f = c.unset[slices.IndexFunc(c.unset, f.repeats)]
		if !slices.Contains(needed, f) {
			needed = append(needed, f)
		}
	}
	if len(needed) == 0 {
		return nil
	}
	return needed
}

var (
	referencePattern = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)
	bracelessPattern = regexp.MustCompile(`(?:^|\s)\$[A-Z_][A-Z0-9_]*$`)
)

// reveal replaces each ${NAME} in a secret with that variable, and $${ with ${.
// Its messages quote nothing but the name in a well-formed reference.
func (d *decoder) reveal(n *node, path string) (text string, err error) {
	text = referencePattern.ReplaceAllStringFunc(n.text, func(reference string) string {
		switch reference {
		case "$${":
			return "${"
		case "${": // as in the shell's ${NAME:-default}, which would be sent as it stands
			err = errors.New("has a ${ that does not begin a plain ${NAME}; for the text ${ write $${")
			return ""
		}
		name := reference[2 : len(reference)-1]
		value := strings.TrimSpace(d.env[name])
		if value == "" {
			d.noteUnset(n.origin, path, name)
		}
		return value
	})
	if bracelessPattern.MatchString(n.text) {
		d.warnf("%s: a secret is used as written; if it names a variable, write ${NAME} for $NAME", n.origin)
	}
	return text, err
}

func (d *decoder) noteUnset(at origin, path, variable string) {
	f := faultf(at, path, "needs the environment variable %s, which is unset or empty", variable)
	if d.allowUnset {
		d.unset = append(d.unset, f)
	} else {
		d.add(f)
	}
}
