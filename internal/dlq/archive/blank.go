package archive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sqsward/sqsward/internal/dlq"
)

// Blank counts the lines of an archive that pick chooses, and if apply is set overwrites
// them with spaces. Unlike a new file, that needs no room, leaves no old copy, and cannot
// lose what another command is appending. A damaged line is given as the body of a letter with no cause.
func Blank(path string, apply bool, pick func(dlq.Letter) (bool, error)) (picked int, err error) {
	if err := checkOpening(path); err != nil {
		return 0, err
	}
	mode := os.O_RDONLY
	if apply {
		mode = os.O_RDWR
	}
	file, err := os.OpenFile(path, mode, 0)
	if err != nil {
		return 0, err
	}
	defer func() {
		if apply && picked > 0 {
			err = errors.Join(err, file.Sync())
		}
		err = errors.Join(err, file.Close())
	}()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxDocument)
	lines.Split(withEnding)
	for at := int64(0); lines.Scan(); at += int64(len(lines.Bytes())) {
		text := strings.TrimRight(lines.Text(), "\r\n")
		chosen, others, err := pickIn(text, pick)
		if chosen > 0 && others > 0 {
			err = fmt.Errorf("%s has a line with several messages; put one on each line, as jq -c does", path)
		}
		if err == nil && chosen > 0 && apply {
			_, err = file.WriteAt(bytes.Repeat([]byte(" "), len(text)), at)
		}
		if err != nil {
			return picked, err
		}
		picked += chosen
	}
	return picked, lines.Err()
}

// withEnding splits after each CR and each LF.
func withEnding(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	if advance = bytes.IndexAny(data, "\r\n") + 1; advance == 0 && atEOF {
		advance = len(data)
	}
	if advance == 0 {
		return 0, nil, nil
	}
	return advance, data[:advance], nil
}

// Count is Blank for a file that is only searched, and may be any text: an export
// that an editor has saved, a CSV export, or what another tool wrote.
func Count(path string, pick func(dlq.Letter) (bool, error)) (picked int, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }() // only read
	for doc, err := range documents(file) {
		if _, damaged := errors.AsType[*Damage](err); err != nil && !damaged {
			return picked, err
		}
		chosen, _, err := pickIn(doc.text, pick)
		if picked += chosen; err != nil {
			return picked, err
		}
	}
	return picked, nil
}

func pickIn(text string, pick func(dlq.Letter) (bool, error)) (chosen, others int, _ error) {
	var letters []dlq.Letter
	damaged := false
	document{text: strings.TrimFunc(text, isPadding)}.read(func(l dlq.Letter, err error) {
		if damaged = damaged || err != nil; err == nil {
			letters = append(letters, l)
		}
	})
	if damaged {
		letters = append(letters, dlq.Letter{Message: dlq.Message{Body: text}})
	}
	for _, l := range letters {
		match, err := pick(l)
		if err != nil {
			return 0, 0, err
		}
		if match {
			chosen++
		}
	}
	return chosen, len(letters) - chosen, nil
}
