package ops

import (
	"context"
	"errors"
	"io"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/dlq/sink"
	"github.com/sqsward/sqsward/internal/problem"
)

// Output says where an export or a report goes.
type Output struct {
	File      string // a path or s3://BUCKET/KEY
	Overwrite bool
}

// IsStream reports whether no file is named, so that the caller's writer is used.
func (to Output) IsStream() bool { return to.File == "" || to.File == "-" }

func (o *Ops) write(ctx context.Context, to Output, stream io.Writer, write func(io.Writer) error) (err error) {
	switch {
	case to.IsStream():
		return write(stream)
	case sink.IsS3(to.File):
		cfg, cfgErr := o.AWS(ctx)
		if cfgErr != nil {
			return cfgErr
		}
		err = sink.S3(ctx, cfg, to.File, to.Overwrite, write)
	default:
		err = sink.File(to.File, to.Overwrite, write)
	}
	if errors.Is(err, sink.ErrExists) {
		return problem.Hintf(problem.Overwrite, "%w", err)
	}
	return err
}

// ExportRequest asks for a copy of dead letters, by default as JSON Lines.
type ExportRequest struct {
	Reading
	Output
	CSV bool
}

// Exported is the result of an export.
type Exported struct {
	dlq.View
	Exported int    `json:"exported"`
	File     string `json:"file"`
}

// Export copies the selected dead letters, and leaves them in the queue.
func (o *Ops) Export(ctx context.Context, r ExportRequest, h Hooks, stream io.Writer) (Exported, error) {
	result := Exported{File: r.File}
	t, err := o.triage(ctx, r.Reading, h)
	if err != nil {
		return result, err
	}
	t.awaitCounts = true
	queue, err := o.oneDLQ(ctx)
	if err != nil {
		return result, err
	}
	err = o.write(ctx, r.Output, stream, func(w io.Writer) (err error) {
		out := archive.NewWriter(w)
		if r.CSV {
			if out, err = archive.NewCSVWriter(w); err != nil {
				return err
			}
		}
		result.View, err = t.read(ctx, queue, func(l dlq.Letter) error {
			result.Exported++
			return out.Write(l)
		})
		if err != nil {
			return err
		}
		return out.Flush()
	})
	return result, err
}
