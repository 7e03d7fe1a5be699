package workflow

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

func (c Config[S]) firstState(ctx context.Context, m *worker.Message) (state S, err error) {
	if c.Start != nil {
		return c.Start(m)
	}
	err = worker.JSON(func(_ context.Context, _ *worker.Message, body S) error {
		state = body
		return nil
	})(ctx, m)
	return state, err
}

// encodeState also reads the result back, so that a state which no later
// delivery could resume from fails at the step that made it.
func encodeState[S any](state *S) ([]byte, error) {
	data, err := checkpoint.Marshal(state)
	if len(data) > checkpoint.MaxState {
		return nil, notKept("state-too-large", fmt.Errorf("the state has %d bytes and a checkpoint holds %d; keep large data elsewhere, and a reference to it in the state", len(data), checkpoint.MaxState))
	}
	if err == nil {
		_, err = decodeState[S](data)
	}
	if err != nil {
		return nil, notKept("state-not-json", fmt.Errorf("the state does not survive as JSON: %w", err))
	}
	return data, nil
}

// decodeState refuses unknown fields, or renaming one would lose its value unseen.
func decodeState[S any](data []byte) (state S, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&state)
	return state, err
}

func notKept(cause string, err error) error {
	return worker.Permanent(worker.WithCause(fmt.Errorf("%w: %w", checkpoint.ErrNotKept, err), cause))
}
