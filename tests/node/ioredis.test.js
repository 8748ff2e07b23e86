// ioredis, against the throwaway server that tests/peers.sh starts. The tests erase its data.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import Redis from "ioredis";

const keys = Array.from({ length: 20 }, (_, number) => `key:${number}`);

async function connect(t) {
  const client = new Redis(Number(process.env.POTSHERD_PORT), "127.0.0.1", { db: 1 });
  t.after(() => client.disconnect());
  await client.flushall();
  return client;
}

test("commands", async (t) => {
  const client = await connect(t);
  assert.equal(await client.set("blob", Buffer.from([0, 255]), "EX", 600, "NX"), "OK");
  assert.deepEqual(await client.getBuffer("blob"), Buffer.from([0, 255]));
  await client.hset("session", { user: "zoë" });
  assert.deepEqual(await client.hgetall("session"), { user: "zoë" });
  assert.deepEqual((await client.scanStream().toArray()).flat().sort(), ["blob", "session"]);
});

test("a pipeline keeps its order and its errors", async (t) => {
  const client = await connect(t);
  const writes = keys.map((key) => ["set", key, key]);
  const replies = await client.pipeline(writes).incr(keys[0]).mget(keys).exec();
  assert.match(replies.at(-2)[0].message, /not an integer/);
  assert.deepEqual(replies.at(-1), [null, keys]);
});

test("a transaction runs unless a watched key has changed", async (t) => {
  const [client, other] = [await connect(t), await connect(t)];
  const addOne = () => client.multi(keys.map((key) => ["incr", key])).exec();
  assert.deepEqual(await addOne(), Array(keys.length).fill([null, 1]));
  await client.watch(keys);
  await other.set(keys[7], 1);
  assert.equal(await addOne(), null);
});

test("a script", async (t) => {
  const client = await connect(t);
  const lua = "redis.call('decrby', KEYS[1], ARGV[1]) return redis.call('incrby', KEYS[2], ARGV[1])";
  client.defineCommand("transfer", { numberOfKeys: 2, lua });
  for (const key of keys) {
    assert.equal(await client.transfer("bank", key, 5), 5);
  }
  assert.equal(await client.get("bank"), "-100");
});

test("pub/sub", async (t) => {
  const [publisher, subscriber] = [await connect(t), await connect(t)];
  await subscriber.subscribe("news.art");
  await subscriber.psubscribe("news.*");
  const heard = Promise.all([once(subscriber, "message"), once(subscriber, "pmessage")]);
  assert.equal(await publisher.publish("news.art", "opening"), 2);
  assert.deepEqual(await heard, [
    ["news.art", "opening"],
    ["news.*", "news.art", "opening"],
  ]);
});
