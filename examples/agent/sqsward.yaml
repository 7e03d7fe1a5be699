queue: agent-tasks
idempotency:
  key: "[.type, .id]"
telemetry:
  listen: 127.0.0.1:0 # the log names the port
app:
  calls_per_second: 5
