"""Connects to the throwaway server that tests/peers.sh starts. The tests erase its data."""

import os
import time

import pytest
import redis


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def options(request):
    return {
        "host": "127.0.0.1",
        "port": int(os.environ["POTSHERD_PORT"]),
        "protocol": request.param,
        "socket_timeout": 30,
    }


@pytest.fixture
def client(options):
    with redis.Redis(**options) as client:
        client.flushall()
        yield client


@pytest.fixture
def url():
    address = f"redis://127.0.0.1:{os.environ['POTSHERD_PORT']}"
    with redis.Redis.from_url(address) as client:
        client.flushall()
    return address


@pytest.fixture
def eventually():
    def wait_until(holds):
        deadline = time.monotonic() + 30
        while not holds():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.01)

    return wait_until
