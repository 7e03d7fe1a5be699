// Package sink writes a stream to a file or an S3 object, which appears whole
// or not at all.
package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
)

// ErrExists means that something is at the destination already.
var ErrExists = errors.New("exists already")

// IsS3 reports whether a destination is an s3:// URL.
func IsS3(destination string) bool { return strings.HasPrefix(strings.ToLower(destination), "s3://") }

// File runs write, and gives the result the name path if all went well. Only
// the user can read it.
func File(path string, overwrite bool, write func(io.Writer) error) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a folder; name a file in it", path)
	case !info.Mode().IsRegular(): // a pipe or a device, which must not be replaced
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	case !overwrite:
		return fmt.Errorf("%s %w", path, ErrExists)
	default:
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if err = write(draft); err == nil {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}

// S3 runs write, and uploads its output to an s3://BUCKET/KEY URL as it comes.
func S3(ctx context.Context, cfg aws.Config, url string, overwrite bool, write func(io.Writer) error) error {
	bucket, key, _ := strings.Cut(url[len("s3://"):], "/")
	if bucket == "" || key == "" || strings.HasSuffix(key, "/") {
		return fmt.Errorf("%s names no object; write s3://BUCKET/KEY", url)
	}
	reader, writer := io.Pipe()
	in := &transfermanager.UploadObjectInput{Bucket: &bucket, Key: &key, Body: reader}
	if !overwrite {
		in.IfNoneMatch = aws.String("*")
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
	uploader := transfermanager.New(client, func(o *transfermanager.Options) {
		// Each part in hand is in memory.
		o.Concurrency, o.PartSizeBytes, o.MultipartUploadThreshold = 1, 8<<20, 8<<20
	})
	uploaded := make(chan error, 1)
	go func() {
		// An interrupt arrives through the pipe, and leaves the upload able to clean up.
		_, err := uploader.UploadObject(context.WithoutCancel(ctx), in)
		if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorCode() == "PreconditionFailed" {
			err = fmt.Errorf("%s %w", url, ErrExists)
		} else if err != nil {
			err = fmt.Errorf("upload to %s: %w", url, err)
		}
		reader.CloseWithError(err)
		uploaded <- err
	}()
	err := write(writer)
	if err != nil {
		// Not err itself: the uploader would take a wrapped io.EOF for the end of the data.
		writer.CloseWithError(errors.New("abandoned"))
	} else {
		writer.CloseWithError(nil)
	}
	return cmp.Or(err, <-uploaded)
}
