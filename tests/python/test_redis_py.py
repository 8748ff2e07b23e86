"""redis-py, used as an application would use a string cache."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import redis
import redis.asyncio


def test_values_round_trip(client):
    blob = bytes(range(256)) * 4096
    assert client.mset({"text": "héllo", "number": 7, "blob": blob})
    assert client.mget("text", "number", "blob", "none") == ["héllo".encode(), b"7", blob, None]
    assert client.delete("text", "blob", "none") == 2


def test_conditional_writes(client):
    assert client.set("lock", "mine", nx=True, px=60_000)
    assert client.set("lock", "theirs", nx=True) is None
    assert client.set("lock", "next", ifeq="mine", get=True) == b"mine"
    assert client.delex("lock", ifeq="mine") == 0
    assert client.delex("lock", ifeq="next") == 1


def test_counters(client):
    assert client.incr("hits", 10) == 10
    assert client.decr("hits") == 9
    assert client.incrbyfloat("hits", 0.5) == 9.5
    with pytest.raises(redis.ResponseError, match="not an integer"):
        client.incr("hits")


def test_expiry(client):
    client.set("session", "data", ex=timedelta(hours=1))
    assert 3500 < client.ttl("session") <= 3600
    assert client.getex("session", px=20) == b"data"
    time.sleep(0.1)
    assert client.get("session") is None


def test_pipeline_keeps_order_and_errors(client):
    pipeline = client.pipeline(transaction=False)
    for index in range(5000):
        pipeline.set(f"key:{index}", index).incr(f"key:{index}")
    *replies, error = pipeline.rename("none", "other").execute(raise_on_error=False)
    assert replies[1::2] == list(range(1, 5001))
    assert str(error) == "no such key"


def test_scan_iter(client):
    keys = {f"user:{index}".encode() for index in range(1000)}
    client.mset(dict.fromkeys([*keys, b"other"], "v"))
    assert set(client.scan_iter(match="user:*", count=37)) == keys


def test_connection_options(client, options):
    with redis.Redis(**options, db=3, client_name="worker", decode_responses=True) as worker:
        worker.set("where", "three")
        info = worker.client_info()
        assert (info["name"], info["db"]) == ("worker", 3)
        assert info["lib-name"].startswith("redis-py")
        assert "worker" in [entry["name"] for entry in client.client_list()]
    assert client.get("where") is None


def test_introspection_parses(client):
    client.set("key", "value", ex=100)
    info = client.info()
    assert (info["role"], info["db0"]["keys"], info["db0"]["expires"]) == ("master", 1, 1)
    assert client.config_get("databases") == {"databases": "16"}
    assert client.memory_usage("key") > 0
    assert client.memory_stats()["keys.count"] == 1
    assert client.command()["mset"]["step_count"] == 2
    assert abs(client.time()[0] - time.time()) < 60


def test_out_of_memory_has_its_own_exception(client):
    client.config_set("maxmemory", 1)
    try:
        with pytest.raises(redis.exceptions.OutOfMemoryError):
            client.set("key", "value")
    finally:
        client.config_set("maxmemory", 0)


def test_threads_share_a_pool(client):
    with ThreadPoolExecutor(8) as pool:
        counts = pool.map(lambda _: client.incr("counter"), range(1000))
    assert sorted(counts) == list(range(1, 1001))


def test_asyncio(client, options):
    async def count():
        async with redis.asyncio.Redis(**options) as connection:
            await asyncio.gather(*(connection.incr("counter") for _ in range(50)))

    asyncio.run(count())
    assert client.get("counter") == b"50"
