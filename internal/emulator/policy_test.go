package emulator_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
)

// receiveOnce shows a refusal that the SDK would retry.
func (w world) receiveOnce(q *queue) error {
	return errOf(w.SQS.ReceiveMessage(w.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &q.URL}, func(o *sqs.Options) { o.RetryMaxAttempts = 1 }))
}

func (w world) enforce(statements string) {
	w.Enforce(emulator.AccessKeyID, must(emulator.ParsePolicy([]byte(`{"Statement":`+statements+`}`))))
}

func TestDeniedKeyShowsOnlyOnAMessageAndSpendsItsReceive(t *testing.T) {
	for name, deny := range map[string]func(world){
		"by the key":    func(w world) { w.DenyKey("1234", true) },
		"by the policy": func(w world) { w.enforce(`{"Effect":"Allow","Action":"sqs:*","Resource":"*"}`) },
	} {
		simulate(t, emulator.Options{}, func(t *testing.T, w world) {
			q := w.Queue("q", queueOptions{MaxReceives: 2, Attributes: map[string]string{"KmsMasterKeyId": "1234"}})
			deny(w)
			wantError(t, w.receiveOnce(q), "", "")
			wantError(t, errOf(w.SQS.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &q.URL, MessageBody: new("x")})), "KMS.AccessDeniedException", "kms:GenerateDataKey")
			q.Send("good")
			for range 2 {
				wantError(t, w.receiveOnce(q), "KMS.AccessDeniedException", "kms:Decrypt")
				time.Sleep(time.Minute)
			}
			wantError(t, w.receiveOnce(q), "", "")
			equal(t, name, q.DLQ.Bodies(), []string{"good"})
			// The dead letter is still under its source's key.
			wantError(t, w.receiveOnce(q.DLQ), "KMS.AccessDeniedException", "key/1234")
		})
	}
}

func TestPolicyIsEnforcedByActionAndResource(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		jobs, mail := w.Queue("jobs", queueOptions{MaxReceives: 1}), w.Queue("mail", queueOptions{})
		w.enforce(`[
			{"Effect":"Allow","Action":"SQS:*","Resource":"arn:aws:sqs:*:*:job?*"},
			{"Effect":"Deny","Action":["sqs:SendMessage"],"Resource":"*"},
			{"Effect":"Allow","Action":["sns:CreateTopic","cloudwatch:DescribeAlarms"],"Resource":["arn:aws:*:*:*:*ours"]}]`)
		wantError(t, w.receiveOnce(jobs), "", "")
		wantError(t, w.receiveOnce(mail), "AccessDenied", "sqs:ReceiveMessage on resource: "+mail.ARN)
		wantError(t, errOf(w.SQS.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: &mail.Name})), "AWS.SimpleQueueService.NonExistentQueue", "do not have access")

		jobs.DeadLetterN(1)
		must(w.startMove(jobs.DLQ, 10))
		time.Sleep(time.Second)
		equal(t, "reason", *w.task(jobs.DLQ).FailureReason, "AccessDenied")

		topics, alarms := sns.NewFromConfig(w.AWSConfig()), cloudwatch.NewFromConfig(w.AWSConfig())
		must(topics.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new("ours")}))
		wantError(t, errOf(topics.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new("theirs")})), "AuthorizationError", "sns:CreateTopic")
		must(alarms.DescribeAlarms(t.Context(), &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{"ours"}}))
		wantError(t, errOf(alarms.DescribeAlarms(t.Context(), &cloudwatch.DescribeAlarmsInput{})), "AccessDenied", "resource: *")

		w.Enforce(emulator.AccessKeyID, nil)
		wantError(t, w.receiveOnce(mail), "", "")
	})
}

func TestPolicyThatCannotBeEnforcedIsRefused(t *testing.T) {
	for _, document := range []string{``, `{}`, `{"worker":{}}`, `{"Statement":[{"Effect":"Allow","NotAction":"sqs:*","Resource":"*"}]}`} {
		if _, err := emulator.ParsePolicy([]byte(document)); err == nil {
			t.Errorf("%s was accepted", document)
		}
	}
}
