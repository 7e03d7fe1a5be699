package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/setup/provision"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

var errGaveUp = errors.New("gave up waiting")

func (s *show) dlq() string { return provision.DLQName(s.queue) }

func (s *show) alarm() string { return "sqsward-" + s.dlq() + "-" + string(alarms.NotEmpty) }

// surveyServer fails if there is no SQS, before there is anything to clean up.
func (s *show) surveyServer(ctx context.Context) error {
	if _, err := s.sqs.ListQueues(ctx, &sqs.ListQueuesInput{QueueNamePrefix: &s.queue}); err != nil {
		return err
	}
	_, err := cwclient.New(s.aws).DescribeAlarms(ctx, &cloudwatch.DescribeAlarmsInput{AlarmNamePrefix: &s.queue})
	s.hasAlarms = err == nil
	return ctx.Err()
}

// surveyQueues finds out what can only be asked of queues that exist.
func (s *show) surveyQueues(ctx context.Context) error {
	dlq, err := s.find(ctx, s.dlq())
	if err != nil {
		return err
	}
	_, refused := s.sqs.ListMessageMoveTasks(ctx, &sqs.ListMessageMoveTasksInput{SourceArn: new(dlq.ARN())})
	s.hasMoveTasks = refused == nil

	source, err := s.find(ctx, s.queue)
	if err != nil {
		return err
	}
	if _, err := s.sqs.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &source.URL, MessageBody: new("probe")}); err != nil {
		return err
	}
	const count = types.MessageSystemAttributeNameApproximateReceiveCount
	return s.await(ctx, s.patience, func() (bool, error) {
		got, err := s.sqs.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &source.URL, MessageSystemAttributeNames: []types.MessageSystemAttributeName{count}})
		if err != nil || len(got.Messages) == 0 {
			return false, err
		}
		s.countsReceives = got.Messages[0].Attributes[string(count)] != ""
		_, err = s.sqs.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &source.URL, ReceiptHandle: got.Messages[0].ReceiptHandle})
		return true, err
	})
}

// await polls until done says so.
func (s *show) await(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := smithytime.SleepWithContext(ctx, s.glance); err != nil {
			return err
		}
	}
	return errGaveUp
}

// awaitRest waits until the source queue is empty and the dead-letter queue
// holds at least so many, all visible, and the counts have stood still for as long
// as they can lag. It returns how many that is.
func (s *show) awaitRest(ctx context.Context, least int) (dead int, err error) {
	var source, dlq queueinfo.Info
	var last [2]queueinfo.Depth
	since := time.Now()
	err = s.await(ctx, s.patience, func() (_ bool, err error) {
		select {
		case <-s.worker.ended:
			return false, errors.New("the worker has stopped")
		default:
		}
		if source, err = s.find(ctx, s.queue); err == nil {
			dlq, err = s.find(ctx, s.dlq())
		}
		if now := [2]queueinfo.Depth{source.Depth, dlq.Depth}; now != last {
			last, since = now, time.Now()
		}
		atRest := source.Depth.Total() == 0 && dlq.Depth.InFlight == 0 && dlq.Depth.Visible >= least
		return atRest && time.Since(since) >= s.countLag, err
	})
	if errors.Is(err, errGaveUp) {
		err = fmt.Errorf("the queue holds %d messages and the dead-letter queue %d, not 0 and %d", source.Depth.Total(), dlq.Depth.Total(), least)
	}
	return dlq.Depth.Visible, err
}

// wantDead checks the number of dead letters once the queues are at rest.
func (s *show) wantDead(ctx context.Context, want int) error {
	dead, err := s.awaitRest(ctx, want)
	if err == nil && dead != want {
		return fmt.Errorf("the dead-letter queue holds %d messages, not %d", dead, want)
	}
	return err
}

func (s *show) find(ctx context.Context, queue string) (queueinfo.Info, error) {
	return queueinfo.Find(ctx, s.sqs, queueinfo.Address{Name: queue})
}

// awaitAlarm waits for a state of the alarm on any dead letter. It reports false
// if another server has not got there in the little time that it is given.
func (s *show) awaitAlarm(ctx context.Context, state string) (found string, reached bool, err error) {
	if s.account != nil {
		s.say("Waiting up to %s for CloudWatch.", termtext.Duration(s.alarmPatience))
	}
	err = s.await(ctx, s.alarmPatience, func() (bool, error) {
		got, err := cwclient.New(s.aws).DescribeAlarms(ctx, &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{s.alarm()}})
		if err != nil || len(got.MetricAlarms) == 0 {
			return false, cmp.Or(err, errors.New("the dead-letter queue has no alarm"))
		}
		found = string(got.MetricAlarms[0].StateValue)
		return found == state, nil
	})
	switch {
	case !errors.Is(err, errGaveUp):
		return found, err == nil, err
	case s.alarmsMust:
		return found, false, fmt.Errorf("alarm %s is %s, not %s", s.alarm(), found, state)
	}
	return found, false, nil
}

// cleanServer runs after Ctrl-C too, and tries every removal whatever fails.
func (s *show) cleanServer(ctx context.Context) (err error) {
	if s.embedded {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.patience)
	defer cancel()
	if s.account != nil {
		s.print("")
		s.say("Removing what the demo made. A second Ctrl-C would leave it behind.")
		time.Sleep(s.glance) // a queue whose creation was cut short takes a second to show
	}
	if s.hasAlarms {
		_, err = s.ask(ctx, "alarms", "delete", "--queue", s.queue, "--yes")
	}
	if err = errors.Join(err, s.deleteQueue(ctx, s.queue), s.deleteQueue(ctx, s.dlq())); err != nil {
		return fmt.Errorf("could not clean up; remove the queues, alarms, dashboard and topic with %s in their names by hand: %w", s.queue, err)
	}
	s.print("")
	s.say("Removed all that is named %s* from the server.", s.queue)
	return nil
}

func (s *show) deleteQueue(ctx context.Context, name string) error {
	url, err := queueinfo.URL(ctx, s.sqs, queueinfo.Address{Name: name})
	if _, neverMade := errors.AsType[*types.QueueDoesNotExist](err); neverMade {
		return nil
	}
	if err == nil {
		_, err = s.sqs.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &url})
	}
	return awsenv.Explain(err)
}
