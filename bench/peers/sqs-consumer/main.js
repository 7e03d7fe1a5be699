// @ts-check
// Consumes a queue with sqs-consumer. One Consumer holds at most ten messages,
// so there are as many as the concurrency needs, and each deletes in batches.
import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { SQSClient } from "@aws-sdk/client-sqs";
import { Consumer } from "sqs-consumer";

// A Consumer waits for the last of its batch, so slow jobs do better with one each.
const batchSize = process.env.BENCH_SLOW_JOBS ? 1 : 10;
const bytesPerSecond = Number(process.env.BENCH_BYTES_PER_SECOND ?? 0);
const { values: flags } = parseArgs({
  options: {
    queue: { type: "string", default: "" },
    http: { type: "string", default: "" },
    "endpoint-url": { type: "string", default: "" },
    concurrency: { type: "string", default: "1" },
  },
});
const concurrency = Number(flags.concurrency);
const handlerUrl = new URL(flags.http);
const { Agent, request } = handlerUrl.protocol === "https:" ? https : http;

/** @returns {http.Agent} */
function newPool() {
  return new Agent({ keepAlive: true, maxFreeSockets: concurrency });
}

const agent = newPool();
const sqs = new SQSClient({ endpoint: flags["endpoint-url"], requestHandler: { httpAgent: newPool(), httpsAgent: newPool() } });

/**
 * @param {string | undefined} body
 * @returns {Promise<boolean>} whether the handler accepted it
 */
function handle(body) {
  return new Promise((resolve) => {
    request(handlerUrl, { method: "POST", agent, headers: { "Content-Type": "application/json" } }, (response) => {
      response.on("end", () => resolve(response.statusCode === 200)).resume();
    })
      .on("error", () => resolve(false))
      .end(body);
  });
}

let budgetFreeAt = 0;

/** @type {typeof handle} */
async function handleWithinBudget(body) {
  const startAt = Math.max(budgetFreeAt, Date.now());
  budgetFreeAt = startAt + (1000 * (body ?? "").length) / bytesPerSecond;
  await sleep(Math.max(0, startAt - Date.now()));
  return handle(body);
}

/**
 * @param {import("@aws-sdk/client-sqs").Message[]} messages
 * @returns {Promise<import("@aws-sdk/client-sqs").Message[]>} those to delete
 */
async function handleMessageBatch(messages) {
  const accepted = await Promise.all(messages.map((message) => (bytesPerSecond ? handleWithinBudget : handle)(message.Body)));
  return messages.filter((_, i) => accepted[i]);
}

for (let left = concurrency; left > 0; left -= batchSize) {
  const consumer = Consumer.create({ queueUrl: flags.queue, sqs, batchSize: Math.min(left, batchSize), handleMessageBatch });
  consumer.on("error", (error) => {
    console.error(error);
    process.exit(1);
  });
  consumer.start();
}
