package configspec

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sqsward/sqsward/internal/problem"
)

var fileNames = []string{"sqsward.yaml", "sqsward.yml", "sqsward.json", "sqsward.toml", "sqsward.env"}

// Find gives the path of the configuration file in dir, or "" if there is none.
func Find(dir string) (string, error) {
	var found []string
	for _, name := range fileNames {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			found = append(found, path)
		}
	}
	if len(found) > 1 {
		return "", problem.Hintf(problem.ChooseConfig, "found %s: remove one", strings.Join(found, " and "))
	}
	return strings.Join(found, ""), nil
}
