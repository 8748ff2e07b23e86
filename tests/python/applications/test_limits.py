"""The `limits` package, whose strategies are Lua scripts."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from limits import parse, storage, strategies


@pytest.fixture(params=strategies.STRATEGIES)
def limiter(request, url):
    return strategies.STRATEGIES[request.param](storage.storage_from_string(url))


def test_racing_callers_get_exactly_the_limit(limiter):
    limit = parse("25/day")
    users = [f"user:{number}" for number in range(6)]
    with ThreadPoolExecutor(8) as pool:
        granted = list(pool.map(lambda user: limiter.hit(limit, user) and user, users * 40))
    assert [granted.count(user) for user in users] == [25] * len(users)


def test_costs_are_counted_and_cleared(limiter):
    limit = parse("10/day")
    assert limiter.hit(limit, "user", cost=7)
    assert limiter.get_window_stats(limit, "user").remaining == 3
    assert not limiter.test(limit, "user", cost=4)
    limiter.clear(limit, "user")
    assert limiter.get_window_stats(limit, "user").remaining == 10


def test_reset_finds_the_keys_of_every_shard(limiter):
    limit = parse("1/day")
    users = [f"user:{number}" for number in range(30)]
    assert all(limiter.hit(limit, user) for user in users)
    assert not any(limiter.test(limit, user) for user in users)
    limiter.storage.reset()
    assert all(limiter.test(limit, user) for user in users)
