// Loads a throwaway cluster through ioredis while the Rust test changes it.
//
// A read may miss, because a member that restarts or gains a slot has none of its keys. It may never
// give an old value. For each line of input, one whole pass must go by without a miss.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";

import Redis from "ioredis";

const keys = Array.from({ length: 100 }, (_, number) => `node:${number}`);
const seed = { host: "127.0.0.1", port: Number(process.env.POTSHERD_PORT) };
const cluster = new Redis.Cluster([seed], { maxRedirections: 300, slotsRefreshTimeout: 30_000 });
const stages = [];
createInterface({ input: process.stdin })
  .on("line", (line) => stages.push(line))
  .on("close", () => process.exit());
setTimeout(() => process.exit(1), 300_000);

for (let number = 0; ; number++) {
  const [stage, version] = [stages.shift(), String(number)];
  await Promise.all(keys.map((key) => cluster.set(key, version)));
  const values = await Promise.all(keys.map((key) => cluster.get(key)));
  for (const value of values.filter((value) => stage || value !== null)) {
    assert.equal(value, version);
  }
  if (stage) {
    const replies = await cluster.multi().set("{n}a", 1).incr("{n}a").exec();
    assert.deepEqual(replies.at(-1), [null, 2]);
    console.log("passed", stage);
  }
}
