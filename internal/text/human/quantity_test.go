package human

import (
	"strings"
	"testing"
	"time"
)

func TestDurationsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, " 1m 30s ": 90 * time.Second, "1.5 Minutes": 90 * time.Second, "90S": 90 * time.Second,
		"4d": 4 * day, "1w1d": 8 * day, "250ms": 250 * time.Millisecond, "0": 0, "0.1s": 100 * time.Millisecond,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"30": "needs a unit", "1.5": "needs a unit", "-1s": "negative", "1m30": "not a duration", "": "not a duration",
		"1,5s": "not a duration", "00:05:00": "not a duration", "1 month": "not a duration", "999999999d": "too long",
	} {
		if _, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseDuration(%q) error = %v, want %q", text, err, want)
		}
	}
}

func TestSizesTellDecimalUnitsFromBinary(t *testing.T) {
	for text, want := range map[string]int64{"4096": 4096, "1kB": 1000, "1 KiB": 1024, "1.5MiB": 3 << 19, "2Gi": 2 << 30} {
		if got, err := ParseSize(text); err != nil || got != want {
			t.Errorf("ParseSize(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "1MiB2", "lots", "99999999999GiB"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %v", text, got)
		}
	}
}

func FuzzAQuantityReadsBackAsItIsShown(f *testing.F) {
	for _, seed := range []string{"1m30s", "4d", "1.5 hours", "0", "64KiB", "1.5MB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(FormatDuration(d)); d < 0 || err != nil || again != d {
				t.Errorf("%q is %v, which reads back as %v, %v", text, d, again, err)
			}
		}
		if size, err := ParseSize(text); err == nil {
			if again, err := ParseSize(FormatSize(size)); size < 0 || err != nil || again != size {
				t.Errorf("%q is %v, which reads back as %v, %v", text, size, again, err)
			}
		}
	})
}
