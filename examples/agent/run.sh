#!/usr/bin/env bash
# Runs the agent on an emulator of its own until the tasks are done, and then
# shows the dead letters. It needs Go, and no AWS account.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; rm -rf "$work"' EXIT
go build -o "$work/" ../../cmd/sqsward .

"$work/sqsward" local --listen 127.0.0.1:0 >"$work/emulator.log" 2>&1 &
until endpoint=$(grep -o -m1 'http://127.0.0.1:[0-9]*' "$work/emulator.log"); do
  kill -0 $! || { cat "$work/emulator.log"; exit 1; }
  sleep 0.1
done
export SQSWARD_ENDPOINT_URL=$endpoint SQSWARD_STORE_URL=sqlite:$work/store.db
export AWS_REGION=us-east-1 AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_EC2_METADATA_DISABLED=true

"$work/sqsward" setup >"$work/setup.log" 2>&1 || { cat "$work/setup.log"; exit 1; }
"$work/sqsward" send --file tasks.jsonl
SQSWARD_UNTIL_EMPTY=true "$work/agent"
"$work/sqsward" dlq summary
