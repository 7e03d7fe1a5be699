package history

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sqsward/sqsward/worker/store/memory"
)

func TestStoryIsFoundByAnyIDAmongManyMessages(t *testing.T) {
	store := memory.New()
	for round := range 3 {
		var messages []Message
		for i := range 1000 {
			messages = append(messages, Message{ID: fmt.Sprint(round, "-", i), CopyID: fmt.Sprint(round+1, "-", i)})
		}
		e := Entry{Kind: Replay}
		if err := errors.Join(Begin(t.Context(), store, &e), End(t.Context(), store, &e, messages)); err != nil {
			t.Fatal(err)
		}
	}
	entries, err := List(t.Context(), store, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{"0-777", "1-777", "2-777", "3-777"} {
		story, err := Story(t.Context(), store, entries, id)
		if err != nil || len(story) != 3 || story[0].Message.ID != "0-777" || story[2].Message.CopyID != "3-777" {
			t.Errorf("the story of %s is %+v, %v", id, story, err)
		}
	}
}
