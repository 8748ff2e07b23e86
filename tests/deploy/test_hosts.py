"""What runs outside Kubernetes: HAProxy, the Compose file and the systemd unit."""

import json
import os

import pytest
import redis
from programs import DEPLOY, PASSWORD, POTSHERD, connect, eventually, run

PORTS = [7001, 7002, 7003]


@pytest.mark.parametrize("password", [PASSWORD, ""], ids=["password", "none"])
def test_haproxy_follows_a_failover(background, password):
    def client(port):
        return connect(port=port, password=password)

    def reached(port):
        return client(port).info("server")["tcp_port"]

    def refuses_writes():
        try:
            return not reached(6379)
        except redis.ConnectionError:
            return True

    def start(port):
        return background.potsherd(port, f"--masterauth={password}", password=password)

    first, *_ = [start(port) for port in PORTS]
    for port in PORTS[1:]:
        client(port).replicaof("127.0.0.1", 7001)
    variables = {f"POTSHERD_{n}": f"127.0.0.1:{port}" for n, port in enumerate(PORTS, start=1)}
    variables |= {"POTSHERD_PASSWORD": password} if password else {}
    background.start("haproxy", "-f", DEPLOY / "haproxy/haproxy.cfg", env=os.environ | variables)
    eventually(lambda: reached(6379) == 7001)
    client(6379).set("key", "value")
    eventually(lambda: {reached(6380) for _ in range(6)} == {7002, 7003})
    eventually(lambda: all(client(port).get("key") for port in PORTS))

    first.kill()
    client(7002).replicaof("NO", "ONE")
    client(7003).replicaof("127.0.0.1", 7002)
    eventually(lambda: reached(6379) == 7002)
    assert client(6379).get("key") == "value"

    start(7001)
    eventually(refuses_writes)
    client(7001).replicaof("127.0.0.1", 7002)
    assert eventually(lambda: reached(6379)) == 7002


def test_the_compose_file_gives_settings_that_the_image_accepts(tmp_path):
    compose = [
        "docker-compose",
        f"--file={DEPLOY}/container/compose.yaml",
        "config",
        "--format=json",
    ]
    model = json.loads(run(*compose, env=os.environ | {"POTSHERD_PASSWORD": "sesame"}))
    service = model["services"]["potsherd"]
    settings = [DEPLOY / "container/potsherd.toml", *service["command"]]
    run(POTSHERD, "--check", *settings, env=service["environment"], cwd=tmp_path)


def test_systemd_accepts_the_unit(tmp_path):
    text = (DEPLOY / "systemd/potsherd.service").read_text()
    unit = tmp_path / "potsherd.service"
    unit.write_text(text.replace("/usr/local/bin/potsherd", str(POTSHERD)))
    run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)
