package config

import (
	"fmt"
	"regexp"
)

// Body says what is done to a message before its handler sees it.
type Body struct {
	Unwrap           []string   `key:"unwrap" enum:"sns,eventbridge,s3" help:"Envelopes to remove before the handler runs, however they are nested. A dead letter keeps its original body."`
	DropS3TestEvents bool       `key:"drop_s3_test_events" help:"Delete the test event that S3 sends when notifications are set up."`
	S3Pointers       S3Pointers `key:"s3_pointers"`
	Schema           string     `key:"schema" help:"JSON Schema file. A body that does not match it is a permanent failure."`
}

// S3Pointers limits the fetching of bodies that an extended client put in S3.
type S3Pointers struct {
	Buckets  []string `key:"buckets" help:"S3 buckets from which a message's payload may be fetched. With none, the handler gets the S3 pointer itself."`
	MaxBytes Size     `key:"max_bytes" default:"16MiB" min:"1KiB" max:"1GiB" help:"Largest body to fetch."`
}

var bucketPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{3,255}$`)

func (p *S3Pointers) validate(check checker) {
	for i, bucket := range p.Buckets {
		check.failIf(!bucketPattern.MatchString(bucket), fmt.Sprintf("buckets[%d]", i), "%q is not a bucket: give its bare name, with no s3://, path or *", bucket)
	}
}
