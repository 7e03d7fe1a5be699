//go:build interop

package interop

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
)

// objectStore makes buckets and objects, and fails the test on an error.
type objectStore struct {
	t *testing.T
	*s3.Client
}

func (s *server) objects(t *testing.T) objectStore {
	return objectStore{t, s3.NewFromConfig(s.awsConfig(), func(o *s3.Options) { o.UsePathStyle = true })}
}

func (o objectStore) newBucket() string {
	o.t.Helper()
	name := uniqueName("bucket")
	if _, err := o.CreateBucket(o.t.Context(), &s3.CreateBucketInput{Bucket: &name}); err != nil {
		o.t.Fatal(err)
	}
	return name
}

// put stores an object, and returns the pointer that an extended client would send.
func (o objectStore) put(bucket, key, content string) string {
	o.t.Helper()
	if _, err := o.PutObject(o.t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(content)}); err != nil {
		o.t.Fatal(err)
	}
	return fmt.Sprintf(`["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":%q,"s3Key":%q}]`, bucket, key)
}

func TestWorkUnwrapsWhatATopicDeliversAndFetchesItsPayloads(t *testing.T) {
	t.Parallel()
	s := moto(t)
	source, dlq := s.createQueues(t, 2, 30)
	topics, objects := sns.NewFromConfig(s.awsConfig()), s.objects(t)
	topic := must(t, func() (*sns.CreateTopicOutput, error) {
		return topics.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: aws.String(uniqueName("topic"))})
	}).TopicArn
	if _, err := topics.Subscribe(t.Context(), &sns.SubscribeInput{TopicArn: topic, Protocol: aws.String("sqs"), Endpoint: aws.String(source.ARN())}); err != nil {
		t.Fatal(err)
	}
	listed, other := objects.newBucket(), objects.newBucket()
	large := strings.Repeat("x", 2<<20)
	for _, message := range []string{
		`{"price":10.50}`,
		objects.put(listed, "a b/large", large),
		objects.put(listed, "too-large", large+"x"),
		objects.put(other, "private", "private"),
		strings.Replace(objects.put(listed, "here", "x"), "here", "gone", 1),
	} {
		if _, err := topics.Publish(t.Context(), &sns.PublishInput{TopicArn: topic, Message: &message,
			MessageAttributes: map[string]snstypes.MessageAttributeValue{"tenant": {DataType: aws.String("String"), StringValue: aws.String("acme")}},
		}); err != nil {
			t.Fatal(err)
		}
	}
	app := newCountingApp(t, func(r *http.Request, _ string, _ int) int {
		if r.Header.Get("X-Aws-Sqsd-Attr-tenant") != "acme" || r.Header.Get("X-Aws-Sqsd-Attr-sns-topic-arn") != *topic {
			t.Errorf("headers = %v", r.Header)
		}
		return http.StatusOK
	})
	sh := s.shell(t)
	sh.Env = append(sh.Env, "SQSWARD_BODY_S3_POINTERS_BUCKETS="+listed, "SQSWARD_BODY_S3_POINTERS_MAX_BYTES=2MiB")
	log := sh.run(0, "work", "--queue", source.Name, "--http", app.URL, "--unwrap", "sns", "--until-empty", "--poll-wait", "1s").output()

	if got := app.calls(); !maps.Equal(got, map[string]int{`{"price":10.50}`: 1, large: 1}) {
		t.Errorf("calls = %.30v", got)
	}
	for _, cause := range []string{"payload-too-large", "payload-bucket-not-listed", "payload-missing"} {
		if !strings.Contains(log, "cause="+cause) {
			t.Errorf("no failure has the cause %s", cause)
		}
	}
	dead := s.takeBodies(t, dlq)
	if len(dead) != 3 || slices.ContainsFunc(dead, func(body string) bool { return !strings.Contains(body, *topic) }) {
		t.Errorf("dead letters = %q, want three notifications", dead)
	}
}

func TestWorkUnwrapsABucketsEventAndDropsItsTestEvent(t *testing.T) {
	t.Parallel()
	s := moto(t)
	source, dlq := s.createQueues(t, 2, 30)
	objects := s.objects(t)
	bucket := objects.newBucket()
	if _, err := objects.PutBucketNotificationConfiguration(t.Context(), &s3.PutBucketNotificationConfigurationInput{
		Bucket: &bucket,
		NotificationConfiguration: &s3types.NotificationConfiguration{QueueConfigurations: []s3types.QueueConfiguration{
			{QueueArn: aws.String(source.ARN()), Events: []s3types.Event{s3types.EventS3ObjectCreated}},
		}},
	}); err != nil {
		t.Fatal(err)
	}
	objects.put(bucket, "scans/a b+é.pdf", "content")

	sh := s.shell(t)
	sh.Env = append(sh.Env, "SQSWARD_BODY_DROP_S3_TEST_EVENTS=true")
	work := sh.run(0, "work", "--queue", source.Name, "--unwrap", "s3", "--until-empty", "--poll-wait", "1s", "--",
		"printenv", "SQS_MESSAGE_ATTR_S3_BUCKET", "SQS_MESSAGE_ATTR_S3_KEY")
	if got := work.Stdout.String(); got != bucket+"\nscans/a b+é.pdf\n" {
		t.Errorf("the command saw %q", got)
	}
	if dead := s.takeBodies(t, dlq); len(dead) > 0 || !strings.Contains(work.Stderr.String(), "cause=s3-test-event") {
		t.Errorf("the test event was not dropped; dead letters = %q", dead)
	}
}
