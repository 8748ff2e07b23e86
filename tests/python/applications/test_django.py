"""Django's own cache backend, and django-redis."""

import pytest
from django.conf import settings
from django.core.cache.backends.redis import RedisCache
from django_redis.cache import RedisCache as DjangoRedisCache

settings.configure()


@pytest.fixture(params=[RedisCache, DjangoRedisCache], ids=["django", "django-redis"])
def cache(request, url):
    return request.param(f"{url}/1", {})


@pytest.fixture
def django_redis(url):
    return DjangoRedisCache(f"{url}/2", {})


def test_objects_round_trip(cache):
    cache.set("user", {"name": "Zoë", "roles": {"admin"}})
    assert cache.get("user") == {"name": "Zoë", "roles": {"admin"}}
    assert not cache.add("user", "other")
    assert cache.get_or_set("fresh", lambda: [1, 2]) == [1, 2]
    assert cache.delete("user")
    assert cache.get("user", "missing") == "missing"


def test_many_keys_expire_together(cache, eventually):
    pages = {f"page:{number}": f"<p>{number}</p>" for number in range(100)}
    cache.set_many(pages, timeout=600)
    assert cache.get_many([*pages, "none"]) == pages
    cache.delete_many(list(pages)[1:])
    assert cache.get_many(pages) == {"page:0": "<p>0</p>"}
    cache.set_many(pages, timeout=1)
    eventually(lambda: not cache.get_many(pages))


def test_counters(cache):
    cache.set("visits", 10)
    assert cache.incr("visits", 5) == 15
    assert cache.decr("visits") == 14
    with pytest.raises(ValueError):
        cache.incr("none")


def test_touch_versions_and_clear(cache):
    cache.set("key", "value")
    assert cache.touch("key", None)
    assert not cache.touch("none")
    assert cache.incr_version("key") == 2
    assert (cache.get("key"), cache.get("key", version=2)) == (None, "value")
    cache.clear()
    assert not cache.has_key("key", version=2)


def test_django_redis_deadlines(django_redis):
    django_redis.set("count", 1, timeout=600)
    assert django_redis.incr("count") == 2
    assert 500 < django_redis.ttl("count") <= 600
    assert django_redis.persist("count")
    assert django_redis.ttl("count") is None


def test_django_redis_patterns(django_redis):
    django_redis.set_many({f"{kind}:{number}": number for kind in "ab" for number in range(50)})
    assert django_redis.delete_pattern("a:*") == 50
    assert set(django_redis.iter_keys("*")) == {f"b:{number}" for number in range(50)}


def test_django_redis_lock(django_redis):
    with django_redis.lock("job", timeout=60):
        assert not django_redis.lock("job").acquire(blocking=False)
    assert django_redis.lock("job").acquire(blocking=False)
