# LocalStack with the queues and the alarm that sqsward setup would make:
#
#   docker compose -f localstack/compose.yaml up --wait
#   sqsward status --queue jobs --endpoint-url http://127.0.0.1:4566 --region us-east-1
services:
  localstack:
    # Later images exit unless they are given an account's token.
    image: localstack/localstack:4.14.0
    ports:
      - 127.0.0.1:4566:4566
    environment:
      QUEUES: ${QUEUES:-jobs}
      MAX_RECEIVES: ${MAX_RECEIVES:-5}
      AWS_DEFAULT_REGION: ${AWS_REGION:-us-east-1}
      READY_FILE: /run/sqsward/ready
    # A restart loses the queues, so it must lose the marker too.
    tmpfs: /run/sqsward
    volumes:
      - ./ready.sh:/etc/localstack/init/ready.d/sqsward.sh:ro
    healthcheck:
      # LocalStack reports "ready" even after a hook has failed.
      test: [CMD, test, -e, /run/sqsward/ready]
      interval: 2s
      retries: 60
