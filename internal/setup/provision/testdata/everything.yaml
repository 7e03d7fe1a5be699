# Makes setup --emit print every kind of resource, under names that are awkward as identifiers.
queues:
  - queue: jobs
  - queue: orders.fifo
  - queue: 3d-renders
  - queue: 3d_renders
setup:
  max_receives: 8
  visibility: 2m
  retention: 2d
  kms_key: alias/queues
alarms:
  max_age: 1h
  subscribe:
    - oncall@example.com
    - https://pager.example.com/integration/secret/enqueue
store:
  url: dynamodb://sqsward-store
dlqs: [lambda-failures]
