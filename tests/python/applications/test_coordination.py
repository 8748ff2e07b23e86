"""redis-py's locks, transactions, pub/sub and client-side cache."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from redis.cache import CacheConfig
from redis.exceptions import LockNotOwnedError


def test_a_lock_excludes_other_threads(client):
    def add_one(_):
        with client.lock("guard", timeout=60, sleep=0.001):
            client.set("total", int(client.get("total") or 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(100)))
    assert client.get("total") == b"100"


def test_a_lock_is_extended_and_lost(client):
    lock = client.lock("guard", timeout=100)
    assert lock.acquire()
    assert lock.extend(100)
    assert 150 < client.ttl("guard") <= 200
    assert lock.reacquire()
    assert client.ttl("guard") <= 100
    client.set("guard", "another owner")
    with pytest.raises(LockNotOwnedError):
        lock.release()


def test_watched_transfers_lose_nothing(client):
    accounts = [f"account:{number}" for number in range(6)]
    client.mset(dict.fromkeys(accounts, 100))

    def transfer(number):
        source, target = accounts[number % 6], accounts[(number + 1) % 6]

        def move(pipe):
            had, has = map(int, pipe.mget(source, target))
            pipe.multi()
            pipe.set(source, had - 1).set(target, has + 1)

        client.transaction(move, source, target)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(transfer, range(120)))
    assert client.mget(accounts) == [b"100"] * 6


def test_messages_arrive(client):
    with client.pubsub() as listener:
        listener.psubscribe("news.*")
        assert listener.get_message(timeout=30)["type"] == "psubscribe"
        assert client.publish("news.art", "opening") == 1
        message = listener.get_message(timeout=30)
        assert (message["channel"], message["data"]) == (b"news.art", b"opening")


def test_the_client_side_cache_saves_reads_and_follows_writes(url, eventually):
    keys = [f"key:{number}" for number in range(12)]
    with (
        redis.Redis.from_url(url) as writer,
        redis.Redis.from_url(url, protocol=3, cache_config=CacheConfig()) as reader,
    ):

        def reads(value):
            return all(reader.get(key) == value for key in keys)

        writer.mset(dict.fromkeys(keys, "old"))
        assert reads(b"old")
        hits = writer.info("stats")["keyspace_hits"]
        assert reads(b"old")
        assert writer.info("stats")["keyspace_hits"] == hits

        writer.mset(dict.fromkeys(keys, "new"))
        eventually(lambda: reads(b"new"))
        writer.flushall()
        eventually(lambda: reads(None))
