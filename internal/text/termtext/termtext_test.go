package termtext

import (
	"testing"
	"time"
)

func TestTextForPeople(t *testing.T) {
	for _, c := range [][2]string{
		{Line("a\x1b[2Jb\r\n\tc"), `a\x1b[2Jb\r\n\tc`},
		{Line("\u009b31m \u202egnp.exe \xff"), `\u009b31m \u202egnp.exe \xff`},
		{Line(`Grüße 👩‍💻 "q" 'q' \n`), `Grüße 👩‍💻 "q" 'q' \n`},
		{Block("a\r\n\tb\rc\a"), "a\n\tb\\rc\\a"},
		{Truncate("äöü", 3), "äöü"},
		{Truncate("äöüß", 3), "äö…"},
		{Duration(1234 * time.Microsecond), "1ms"},
		{Duration(1540 * time.Millisecond), "1.5s"},
		{Duration(59600 * time.Millisecond), "1m"},
		{Duration(-90 * time.Second), "-1m30s"},
		{Duration(time.Hour - time.Millisecond), "1h"},
		{Duration(76*time.Hour + time.Minute), "3d4h"},
		{Count(999), "999"},
		{Count(-123456), "-123,456"},
		{Plural(1, "line"), "1 line"},
		{Plural(1200, "line"), "1,200 lines"},
		{Bytes(512), "512 B"},
		{Bytes(1536), "1.5 KiB"},
		{Bytes(1 << 20), "1 MiB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
