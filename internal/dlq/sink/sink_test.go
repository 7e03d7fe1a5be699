package sink

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func writing(text string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, writeErr := io.WriteString(w, text)
		return errors.Join(err, writeErr)
	}
}

func TestAFileIsReplacedOnlyOnRequestAndOnlyWhole(t *testing.T) {
	dir := t.TempDir()
	path, broken := filepath.Join(dir, "out"), errors.New("broken")
	for _, step := range []struct {
		text      string
		overwrite bool
		fail      error
		wantErr   error
		want      string
	}{
		{text: "half", fail: broken, wantErr: broken},
		{text: "first", want: "first"},
		{text: "second", wantErr: ErrExists, want: "first"},
		{text: "half", overwrite: true, fail: broken, wantErr: broken, want: "first"},
		{text: "third", overwrite: true, want: "third"},
	} {
		err := File(path, step.overwrite, writing(step.text, step.fail))
		got, _ := os.ReadFile(path)
		files, _ := os.ReadDir(dir)
		if !errors.Is(err, step.wantErr) || string(got) != step.want || len(files) != min(len(got), 1) {
			t.Errorf("%+v: error %v, content %q, files %v", step, err, got, files)
		}
	}
}
