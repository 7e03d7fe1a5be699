package checkpoint

import (
	"encoding/json"
	"fmt"
)

const indexVersion = 1

// Index lists the checkpoints that one message has worked on. It is written
// before any step runs, so it leads from a dead letter to its workflows even if
// no worker lived to record a failure.
type Index struct {
	Version     int      `json:"version"`
	Checkpoints []string `json:"checkpoints"` // store keys, oldest first
	// Content is the mark of the message's body and attributes, which a renewal keeps.
	Content string `json:"content,omitempty"`
}

// IndexKey is where a store keeps the index of a message.
func IndexKey(messageID string) string { return "workflows-of/" + messageID }

// RenewedID is the id under which a renewed message is indexed. Any sender can claim
// a first id, so only messages with the same content share the index.
func RenewedID(firstID, content string) string { return firstID + "/" + content }

// Encode gives the stored form.
func (x Index) Encode() ([]byte, error) {
	x.Version = indexVersion
	return json.Marshal(x)
}

// DecodeIndex reads the stored form.
func DecodeIndex(data []byte) (Index, error) {
	var x Index
	switch err := json.Unmarshal(data, &x); {
	case x.Version > indexVersion:
		return Index{}, fmt.Errorf("the list of a message's workflows has format %d and this sqsward reads up to %d; upgrade it", x.Version, indexVersion)
	case err != nil:
		return Index{}, fmt.Errorf("the list of a message's workflows is damaged: %w", err)
	}
	return x, nil
}
