"""Loads a throwaway cluster through redis-py while the Rust test changes it.

A read may miss, because a member that restarts or gains a slot has none of its keys. It may never
give an old value. For each line of input, one whole pass must go by without a miss.
"""

import itertools
import os
import select
import sys
import time

from redis.backoff import ConstantBackoff
from redis.cluster import RedisCluster
from redis.retry import Retry

KEYS = [f"python:{number}" for number in range(100)]
GIVE_UP_AT = time.monotonic() + 300

cluster = RedisCluster(
    host="127.0.0.1",
    port=int(os.environ["POTSHERD_PORT"]),
    retry=Retry(ConstantBackoff(0.1), 300),
    socket_timeout=30,
)


def count_misses(version):
    for key in KEYS:
        cluster.set(key, version)
    values = [cluster.get(key) for key in KEYS]
    assert set(values) <= {version, None}, values
    return values.count(None)


def use_other_features(version):
    assert cluster.mget_nonatomic(KEYS) == [version] * len(KEYS)
    assert sorted(cluster.scan_iter("python:*")) == sorted(key.encode() for key in KEYS)
    for is_transaction in [False, True]:
        with cluster.pipeline(transaction=is_transaction) as pipeline:
            assert pipeline.set("{t}a", 1).incr("{t}a").execute()[-1] == 2
    assert cluster.eval("return redis.call('incr', KEYS[1])", 1, "{t}a") == 3


for number in itertools.count():
    assert time.monotonic() < GIVE_UP_AT
    stage = input() if select.select([sys.stdin], [], [], 0)[0] else None
    version = str(number).encode()
    misses = count_misses(version)
    if stage:
        assert misses == 0
        cluster.nodes_manager.initialize()
        use_other_features(version)
        print("passed", stage, flush=True)
