// node-redis, against the throwaway server that tests/peers.sh starts. The tests erase its data.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";

import { WatchError, createClient } from "redis";

const keys = Array.from({ length: 20 }, (_, number) => `key:${number}`);

for (const RESP of [2, 3]) {
  const connect = async (t) => {
    const client = createClient({ url: `redis://127.0.0.1:${process.env.POTSHERD_PORT}/2`, RESP });
    await client.connect();
    t.after(() => client.destroy());
    await client.flushAll();
    return client;
  };

  test(`RESP${RESP}: commands`, async (t) => {
    const client = await connect(t);
    assert.equal(await client.set("lock", "mine", { condition: "NX" }), "OK");
    assert.equal(await client.set("lock", "theirs", { condition: "NX" }), null);
    await client.hSet("session", { user: "zoë" });
    assert.deepEqual({ ...(await client.hGetAll("session")) }, { user: "zoë" });
    await client.zAdd("board", { value: "ada", score: 1.5 });
    assert.deepEqual(await client.zRangeWithScores("board", 0, -1), [{ value: "ada", score: 1.5 }]);
  });

  test(`RESP${RESP}: a pipeline keeps its order`, async (t) => {
    const client = await connect(t);
    const replies = await Promise.all([...keys.map((key) => client.set(key, key)), client.mGet(keys)]);
    assert.deepEqual(replies.at(-1), keys);
  });

  test(`RESP${RESP}: a transaction runs unless a watched key has changed`, async (t) => {
    const [client, other] = [await connect(t), await connect(t)];
    const addOne = () => keys.reduce((multi, key) => multi.incr(key), client.multi()).exec();
    assert.deepEqual(await addOne(), Array(keys.length).fill(1));
    await client.watch(keys);
    await other.set(keys[7], "1");
    await assert.rejects(addOne(), WatchError);
  });

  test(`RESP${RESP}: a script`, async (t) => {
    const client = await connect(t);
    const digest = await client.scriptLoad(
      "for _, key in ipairs(KEYS) do redis.call('set', key, ARGV[1]) end return #KEYS",
    );
    assert.equal(await client.evalSha(digest, { keys, arguments: ["v"] }), keys.length);
    assert.deepEqual(await client.mGet(keys), Array(keys.length).fill("v"));
  });

  test(`RESP${RESP}: pub/sub`, async (t) => {
    const [publisher, subscriber] = [await connect(t), await connect(t)];
    const inbox = new EventEmitter();
    for (const [subscribe, name, publish] of [
      ["subscribe", "sport", "publish"],
      ["pSubscribe", "news.*", "publish"],
      ["sSubscribe", "orders", "sPublish"],
    ]) {
      const channel = name.replace("*", "art");
      await subscriber[subscribe](name, (...message) => inbox.emit(name, ...message));
      const heard = once(inbox, name);
      assert.equal(await publisher[publish](channel, "hello"), 1);
      assert.deepEqual(await heard, ["hello", channel]);
    }
  });
}
