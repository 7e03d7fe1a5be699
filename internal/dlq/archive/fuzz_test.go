package archive

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func FuzzWhatIsReadCanBeSentAndSurvivesAnotherExport(f *testing.F) {
	for _, seed := range []string{sampleLine, receiveOutput, sampleLine[:90] + "\n" + sampleLine, "\uFEFF" + sampleLine + "\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		letters, _ := readAll(text)
		for _, letter := range letters {
			if err := letter.Check(); err != nil {
				t.Fatalf("read a message that SQS would refuse: %v", err)
			}
			var out strings.Builder
			w := NewWriter(&out)
			if err := w.Write(letter); err != nil || w.Flush() != nil {
				t.Fatalf("cannot write it again: %v", err)
			}
			again, problems := readAll(out.String())
			if len(again) != 1 || !cmp.Equal(again[0].Message, letter.Message, cmpopts.EquateEmpty()) {
				t.Fatalf("%+v came back as %+v, %v", letter.Message, again, problems)
			}
		}
	})
}
