input:
  broker:
    copies: ${COPIES}
    inputs:
      - aws_sqs:
          url: ${QUEUE}
          endpoint: ${ENDPOINT}
          wait_time_seconds: 20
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
          # Any other failure gets Bento's usual three retries, a second apart.
          drop_on: [400]
logger:
  level: "OFF"
metrics:
  none: {}
