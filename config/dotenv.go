package config

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/configspec"
	"github.com/sqsward/sqsward/internal/text/human"
)

var (
	assignmentPattern = regexp.MustCompile(`^\s*(?:export\s+)?([A-Za-z_][\w.-]*)\s*=(.*)$`)
	quotedPattern     = regexp.MustCompile(`^(?:'([^']*)'|"((?:[^"\\]|\\.)*)")\s*(?:#.*)?$`)
	commentPattern    = regexp.MustCompile(`\s#.*`)
	unescaper         = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, "\n", `\$`, `$`)
)

// dotenvLayer reads NAME=value lines. It is not left to viper, whose reader
// replaces each $NAME in a value from the environment of the process.
//
// Such a file is often shared with other programs, so a name without the
// prefix is no error. It is there for ${NAME} in a secret.
func (d *decoder) dotenvLayer(text string, file origin) layer {
	values, keys := layer{}, d.keysByVariable()
	known := slices.Sorted(maps.Keys(keys))
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || d.overwhelmed() {
			continue
		}
		at := file.atLine(i + 1)
		name, value, err := parseAssignment(line)
		upper := strings.ToUpper(name)
		key, isKey := keys[upper]
		switch {
		case err != nil:
			d.fail(at, name, "%v", err)
		case isKey && values[key] != nil:
			d.fail(at, name, "is set twice; the first is at %s", values[key].origin)
		case isKey && strings.TrimSpace(value) != "":
			values[key] = &node{kind: lineNode, text: value, origin: at}
		case isKey || upper == fileVariable || strings.HasPrefix(upper, configspec.EnvPrefix) && d.isForAnotherProgram(name):
		case strings.HasPrefix(upper, configspec.EnvPrefix):
			d.fail(at, name, "unknown key%s", human.Hint(upper, known))
		case d.env[name] == "":
			d.env[name] = value
			if meant := configspec.EnvName(name); keys[meant] != "" {
				d.warnf("%s: %s is ignored; did you mean %s?", at, name, meant)
			} else if strings.HasPrefix(upper, "AWS_") {
				d.warnf("%s: %s is ignored: the AWS SDK reads only the environment, so export it", at, name)
			}
		}
	}
	return values
}

func parseAssignment(line string) (name, value string, err error) {
	match := assignmentPattern.FindStringSubmatch(line)
	if match == nil {
		return "", "", errors.New("is not NAME=value")
	}
	name, value = match[1], strings.TrimSpace(match[2])
	if !strings.HasPrefix(value, `"`) && !strings.HasPrefix(value, "'") {
		return name, strings.TrimSpace(commentPattern.ReplaceAllString(match[2], "")), nil
	}
	quoted := quotedPattern.FindStringSubmatch(value)
	if quoted == nil {
		return name, "", errors.New("has a quote that is not closed at the end of the line")
	}
	return name, quoted[1] + unescaper.Replace(quoted[2]), nil
}
