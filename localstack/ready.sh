#!/usr/bin/env bash
# A LocalStack init hook. For each name in QUEUES it makes what sqsward setup
# would: the queue, its dead-letter queue, both policies, a topic, and the one
# alarm that LocalStack can evaluate.
set -euo pipefail

readonly queues=${QUEUES:-jobs} max_receives=${MAX_RECEIVES:-5}
readonly ready=${READY_FILE:-${TMPDIR:-/tmp}/sqsward-ready}

create_queue() {
	local fifo=()
	[[ $1 == *.fifo ]] && fifo=(--attributes FifoQueue=true)
	awslocal sqs create-queue --queue-name "$1" ${fifo[@]+"${fifo[@]}"} --query QueueUrl --output text
}

provision() {
	local queue=$1 dlq=$1-dlq queue_url dlq_url dlq_arn region topic_arn
	[[ $queue == *.fifo ]] && dlq=${queue%.fifo}-dlq.fifo

	dlq_url=$(create_queue "$dlq")
	queue_url=$(create_queue "$queue")
	dlq_arn=$(awslocal sqs get-queue-attributes --queue-url "$dlq_url" --attribute-names QueueArn --query Attributes.QueueArn --output text)

	awslocal sqs set-queue-attributes --queue-url "$dlq_url" --attributes '{
		"MessageRetentionPeriod": "1209600",
		"RedriveAllowPolicy": "{\"redrivePermission\":\"byQueue\",\"sourceQueueArns\":[\"'"${dlq_arn%:*}:$queue"'\"]}"
	}'
	awslocal sqs set-queue-attributes --queue-url "$queue_url" --attributes '{
		"RedrivePolicy": "{\"deadLetterTargetArn\":\"'"$dlq_arn"'\",\"maxReceiveCount\":'"$max_receives"'}"
	}'

	region=$(cut -d: -f4 <<<"$dlq_arn")
	topic_arn=$(awslocal sns create-topic --name "sqsward-${dlq//./_}" --tags Key=managed-by,Value=sqsward --query TopicArn --output text)
	awslocal cloudwatch put-metric-alarm --alarm-name "sqsward-$dlq-not-empty" \
		--alarm-description "$dlq holds dead letters. See why: sqsward dlq summary --dlq $dlq --region $region. After the fix: sqsward redrive start --dlq $dlq --region $region. Managed by sqsward alarms apply." \
		--namespace AWS/SQS --metric-name ApproximateNumberOfMessagesVisible --dimensions "Name=QueueName,Value=$dlq" \
		--statistic Maximum --period 60 --evaluation-periods 1 --comparison-operator GreaterThanThreshold --threshold 0 \
		--treat-missing-data notBreaching --actions-enabled --alarm-actions "$topic_arn"

	echo "sqsward: $queue dead-letters to $dlq after $max_receives receives"
}

rm -f "$ready"
for queue in ${queues//,/ }; do
	provision "$queue"
done
touch "$ready"
