package compat

import (
	"os"
	"slices"
	"testing"

	"github.com/sqsward/sqsward/internal/store/checkpoint"
)

func TestWorkflowIndexOfFormat1IsReadWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/workflow-index-v1/index.json")
	check(t, err)
	wantAllKept(t, "the index", stored, recode(t, checkpoint.DecodeIndex, stored))

	index, err := checkpoint.DecodeIndex(stored)
	check(t, err)
	const queue = "000000000000/orders"
	got := append(index.Checkpoints, checkpoint.IndexKey("id"), checkpoint.IndexKey(checkpoint.RenewedID("id", "mark")))
	want := []string{checkpoint.NamedKey(queue, "key", ""), checkpoint.NamedKey(queue, "key", "billing"), "workflows-of/id", "workflows-of/id/mark"}
	if !slices.Equal(got, want) {
		t.Errorf("keys are derived differently:\n got %q\nwant %q", got, want)
	}
}
