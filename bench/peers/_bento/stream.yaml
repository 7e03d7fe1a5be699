input:
  broker:
    copies: ${COPIES}
    inputs:
      - aws_sqs:
          url: ${QUEUE}
          endpoint: ${ENDPOINT}
          wait_time_seconds: 20
          # By default a failed message returns at once, and soon has no receives left.
          reset_visibility: false
output:
  # An http_client keeps only two idle connections, so each slot has a client of its own.
  broker:
    pattern: greedy
    copies: ${CONCURRENCY}
    outputs:
      - http_client:
          url: ${HANDLER}
          headers: {Content-Type: application/json}
          max_in_flight: 1
          timeout: 5m
          rate_limit: "${RATE_LIMIT}"
          # A refusal is retried in its slot for as long as it takes. The delays have no jitter, so with
          # a longer limit the slots all come back at once, and leave the handler idle in between.
          backoff_on: [429, 503]
          retries: 1000000
          retry_period: 100ms
          max_retry_backoff: 2s
          # A failure frees its slot, and waits out the visibility timeout.
          drop_on: [400, 500]
rate_limit_resources:
  - label: budget
    local:
      count: 0
      byte_size: ${BYTES}
      interval: 4s
logger:
  level: "OFF"
metrics:
  none: {}
