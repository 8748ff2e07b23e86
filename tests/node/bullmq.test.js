// BullMQ, whose scripts unpack MessagePack and announce each job's progress in a stream.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.env.POTSHERD_PORT), db: 3 };

test("jobs complete, are retried and fail", async (t) => {
  const queue = new Queue("sums", { connection });
  const events = new QueueEvents("sums", { connection, lastEventId: "0-0" });
  const worker = new Worker(
    "sums",
    async ({ data, attemptsMade }) => {
      if (attemptsMade < data.failures) throw new Error("not yet");
      return data.terms.reduce((sum, term) => sum + term);
    },
    { connection },
  );
  t.after(() => Promise.all([worker, events, queue].map((part) => part.close())));
  const run = async (data, options) => (await queue.add("sum", data, options)).waitUntilFinished(events);

  assert.equal(await run({ terms: [1, 2, 3], failures: 0 }), 6);
  assert.equal(await run({ terms: [4, 5], failures: 1 }, { attempts: 2, delay: 10, priority: 1 }), 9);
  await assert.rejects(run({ terms: [], failures: 1 }), /not yet/);
  assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 2, failed: 1 });
});
