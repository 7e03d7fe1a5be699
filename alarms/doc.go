// Package alarms defines, applies, reads and tests the CloudWatch alarms that
// tell a person about an SQS queue and its dead-letter queue (DLQ).
//
// A queue gets one alarm of each [Kind], an SNS topic for them to notify, and a
// dashboard. Each alarm's description, which its notification carries, says
// which command to run next.
//
// A [Client] works on an account:
//
//   - [Client.Apply] makes what is missing and fixes what has drifted.
//   - [Client.Status] reads the states.
//   - [Client.Test] fires an alarm, to prove that it reaches someone.
//   - [Client.Delete] removes what Apply made.
//
// Apply marks what it makes, and neither it nor Delete touches an alarm or a
// dashboard without that mark. To make them with other tools, take
// [Recommended] and [Dashboard], which are plain data and call nothing.
//
// The package never changes a queue. Apply reads the retentions that [Config]
// leaves out.
package alarms
