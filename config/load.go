package config

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/viper"

	"github.com/sqsward/sqsward/internal/configspec"
)

// Sources says where Load looks. The zero value gives the defaults: Load reads
// nothing of the process that it is not handed.
type Sources struct {
	// File is the configuration file. If it is empty SQSWARD_CONFIG names it,
	// or SQSWARD_CONFIG_TEXT holds its text, or else it is looked for in Dir.
	File string
	// Dir is searched for sqsward.yaml, .yml, .json, .toml or .env. Empty means no search.
	Dir string
	// Env holds NAME=value pairs, as os.Environ gives them.
	Env   []string
	Flags []Flag
	// AllowUnsetSecrets is for a program that uses only some of the settings. A
	// key whose ${NAME} is unset is then left at its zero value, and
	// [Config.RequireSecrets] reports it in place of Load.
	AllowUnsetSecrets bool
	// App, if set, points to a struct for the program's own settings, which are
	// the section app of the file and the variables SQSWARD_APP_*. Load fills the
	// fields that have a key tag, and checks them as it does its own:
	//
	//	Model string        `key:"model" default:"small" enum:"small,large"`
	//	Wait  time.Duration `key:"wait" min:"1s" max:"1m"`
	//	Token string        `key:"token" secret:"true"` // may be ${NAME}
	//
	// Without App that section is ignored, so the command can read the same file.
	App any
}

// Flag is a value from the command line.
type Flag struct {
	// Name is what errors call it, such as "--timeout".
	Name string
	Key  string
	// Values holds an item for each use of the flag: NAME=value for a map. A
	// key that takes one value takes the last.
	Values []string
}

// Load reads and checks the settings. Its error lists all the problems found,
// each with its key and the place where it was written.
func Load(sources Sources) (*Config, error) {
	app, err := appLeaves(sources.App)
	if err != nil {
		return nil, err
	}
	d := &decoder{env: parseEnviron(sources.Env), allowUnset: sources.AllowUnsetSecrets, app: app}
	cfg := &Config{file: cmp.Or(sources.File, strings.TrimSpace(d.env[fileVariable]))}
	var file layer
	var unread error
	switch text := d.env[textVariable]; {
	case strings.TrimSpace(text) == "":
		if cfg.file == "" && sources.Dir != "" {
			cfg.file, unread = configspec.Find(sources.Dir)
		}
	case cfg.file != "":
		d.warnf("%s is ignored, because the file %s is named too", textVariable, cfg.file)
	default:
		file, unread = d.variableLayer(text)
	}
	if unread == nil && cfg.file != "" {
		file, unread = d.fileLayer(cfg.file)
	}
	layers := []layer{file, d.envLayer(), d.flagLayer(sources.Flags)}
	dropOrphanedDLQ(layers)
	if d.top, err = merge(layers...); err != nil {
		return nil, err
	}
	d.section(reflect.ValueOf(cfg).Elem(), scope{values: d.top})
	if unread != nil {
		return nil, refusal{unread, cfg.Log.Format}
	}
	if app != nil {
		d.section(reflect.ValueOf(sources.App).Elem(), scope{values: d.top}.enter(appKey))
	}
	d.chooseQueues(cfg)
	if len(d.faults) > 0 {
		slices.SortStableFunc(d.faults, func(a, b fault) int {
			return cmp.Or(cmp.Compare(a.origin.rank, b.origin.rank), cmp.Compare(a.origin.line, b.origin.line))
		})
		return nil, refusal{d.faults, cfg.Log.Format}
	}
	cfg.settings, cfg.warnings, cfg.unset = d.settings, d.warnings, d.unset
	return cfg, nil
}

// merge lays each layer over those before it. Viper gets nodes rather than
// plain maps, whose keys it would lower-case and split at dots.
func merge(layers ...layer) (layer, error) {
	v := viper.New()
	for _, l := range layers {
		values := make(map[string]any, len(l))
		for key, n := range l {
			values[key] = n
		}
		if err := v.MergeConfigMap(values); err != nil {
			return nil, err
		}
	}
	merged := layer{}
	for _, key := range v.AllKeys() {
		merged[key] = v.Get(key).(*node)
	}
	return merged, nil
}

func (d *decoder) flagLayer(flags []Flag) layer {
	values := layer{}
	leaves := d.leaves(configType)
	for _, flag := range flags {
		at := origin{rank: rankFlag, name: flag.Name}
		i := slices.IndexFunc(leaves, func(f configspec.Field) bool { return f.Key == flag.Key })
		if i < 0 {
			d.fail(at, flag.Key, "unknown key")
		} else if len(flag.Values) > 0 {
			n, err := flagNode(leaves[i].Type, flag.Values, at)
			if err != nil {
				d.fail(at, flag.Key, "%v", err)
				continue
			}
			values[flag.Key] = n
		}
	}
	return values
}

func flagNode(t reflect.Type, values []string, at origin) (*node, error) {
	last := &node{kind: lineNode, text: values[len(values)-1], origin: at}
	switch configspec.TypeName(t) {
	case "map":
		return assignments(values, at)
	case "list":
		if configspec.TypeName(configspec.Indirect(t).Elem()) == "string" {
			return scalars(values, at), nil
		}
		last.text = strings.Join(values, ",")
	}
	// Most likely a shell variable that is not set. Falling back on another
	// queue or on the real AWS would be a nasty surprise.
	if isBlank(last) {
		return nil, errors.New("is empty: give a value, or leave the flag out")
	}
	return last, nil
}
