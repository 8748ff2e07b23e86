"""Prometheus, the rules, the dashboard's queries and redis_exporter, against a live server."""

import contextlib
import json
import os
import urllib.parse

import pytest
import redis
from programs import DEPLOY, PASSWORD, connect, eventually, fetch, run

MONITORING = DEPLOY / "monitoring"


@pytest.fixture
def client(background):
    cluster = ["--cluster-enabled=yes", "--cluster-members=127.0.0.1:6379"]
    background.potsherd(6379, "--admin-port=9121", "--cluster-member-index=0", *cluster)
    return connect()


def work(client):
    client.set("key", "value", ex=600)
    client.get("key")
    client.get("missing")
    with contextlib.suppress(redis.ResponseError):
        client.incr("key")


def test_the_rules_pass_their_tests():
    run("promtool", "check", "rules", MONITORING / "alerts.yaml")
    run("promtool", "test", "rules", MONITORING / "alerts.test.yaml")


def test_the_metrics_pass_the_linter(client):
    work(client)
    run("promtool", "check", "metrics", input=fetch("http://127.0.0.1:9121/metrics"))


def test_every_query_of_the_dashboard_has_data(client, background):
    scrape = {"job_name": "cache", "static_configs": [{"targets": ["127.0.0.1:9121"]}]}
    settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape]}
    (background.folder / "prometheus.yml").write_text(json.dumps(settings))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    background.start("prometheus", "--web.listen-address=127.0.0.1:9090", *flags)

    def has_data(query):
        work(client)
        reply = fetch(f"http://127.0.0.1:9090/api/v1/query?query={urllib.parse.quote(query)}")
        return json.loads(reply)["data"]["result"]

    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$job", "cache").replace("$instance", ".*")
            eventually(lambda q=query: has_data(q.replace("$__rate_interval", "1m")))


@pytest.mark.parametrize("mode", ["standalone", "cluster"])
def test_redis_exporter(mode, background, request):
    if mode == "cluster":
        request.getfixturevalue("client")
    else:
        background.potsherd(6379)
    work(connect())
    flags = ["-web.listen-address=127.0.0.1:9122", "-check-keys=key", "-export-client-list"]
    environment = os.environ | {"REDIS_PASSWORD": PASSWORD, "REDIS_ADDR": "127.0.0.1:6379"}
    background.start("prometheus-redis-exporter", *flags, env=environment)
    lines = eventually(lambda: fetch("http://127.0.0.1:9122/metrics")).splitlines()
    for start in [
        "redis_up 1",
        'redis_exporter_last_scrape_error{err=""} 0',
        'redis_db_keys{db="db0"} 1',
        'redis_commands_total{cmd="set"} 1',
        'redis_errors_total{err="ERR"}',
        'redis_key_size{db="db0",key="key"} 5',
        "redis_memory_used_bytes ",
        "redis_config_maxclients 10000",
        "redis_slowlog_length ",
        'redis_latency_percentiles_usec_count{cmd="set"} 1',
        "redis_cluster_slots_ok 16384" if mode == "cluster" else "redis_cluster_enabled 0",
    ]:
        assert any(line.startswith(start) for line in lines), start
    assert "level=error" not in next(background.folder.glob("*exporter.log")).read_text()
