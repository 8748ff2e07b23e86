"""The chart and the plain manifests, on a real API server, and then their pods' programs."""

import os
import urllib.error

import pytest
import redis
from kubelet import Pod
from kubernetes import CHART, Namespace
from programs import DEPLOY, PASSWORD, Failed, connect, eventually, fetch, run

KEYS = [f"key:{number}" for number in range(200)]
PROXY = {"app.kubernetes.io/component": "proxy"}
CLUSTER = "cluster.enabled=true"
VOLUME = "persistence.enabled=true"


def start_servers(namespace, background, count, first=0):
    manifests = list(enumerate(namespace.pods(count), start=1))[first:]
    return [Pod(namespace, background, pod, f"127.0.1.{n}").start() for n, pod in manifests]


def spread(pods):
    """Delivers the list of members, as a kubelet does some time after it has changed."""
    for pod in pods:
        pod.sync_volumes()
    for pod in pods:
        client = connect(pod.address)
        eventually(lambda c=client: c.info("cluster")["cluster_members"] == len(pods))


def cluster_client(pod, **options):
    return redis.RedisCluster(pod.host, 6379, password=PASSWORD, decode_responses=True, **options)


def test_the_namespaces_do_enforce_pod_security(namespace):
    with pytest.raises(Failed, match='violates PodSecurity "restricted'):
        namespace.kubectl("run", "careless", "--image=potsherd")


def test_plain_manifests(control_plane):
    namespace = Namespace(control_plane, "potsherd")
    for file, count, selector in [
        ("single", 1, None),
        ("cluster", 3, None),
        ("cluster-proxy", 2, PROXY),
    ]:
        namespace.kubectl("apply", "--validate=strict", f"-f={DEPLOY}/kubernetes/{file}.yaml")
        namespace.pods(count, selector)
    budget = lambda: namespace.get("pdb", "potsherd")["status"]
    eventually(lambda: budget()["expectedPods"] == 3)


@pytest.mark.parametrize(
    "values",
    [
        "replicas=3",
        "envoy.enabled=true",
        "settings.cluster-enabled=no," + CLUSTER,
        "settings.Cluster-Enabled=no," + CLUSTER,
        "envoy.enabled=true,tls.secret=tls," + CLUSTER,
        "settings.port=7000",
        "settings.requirepass=sesame",
        "preset=performance,resources.cpu=1500m",
    ],
)
def test_values_that_cannot_work_are_refused(values):
    run("helm", "lint", "--strict", CHART)
    with pytest.raises(Failed, match="schema|execution error"):
        run("helm", "template", CHART, "--set", values)


def test_one_pod_without_a_volume(namespace, background):
    namespace.install("resources.cpu=1500m")
    [pod] = start_servers(namespace, background, 1)
    client = connect(pod.address)
    info = client.info()
    assert (info["multiplexing_api"], info["shards"], info["shards_pinned"]) == ("epoll", 2, 0)
    assert pod.probe("livenessProbe") == "ok\n"
    with pytest.raises(redis.AuthenticationError):
        connect(pod.address, password=None).get("key")
    client.set("key", "value")
    pod.stop()
    assert connect(pod.start().address).dbsize() == 0

    namespace.kubectl("scale", "statefulset/potsherd", "--replicas=3")
    namespace.pods(3)
    namespace.pods(1, namespace.get("service", "potsherd")["spec"]["selector"])


def test_the_performance_preset(namespace, background):
    namespace.install("preset=performance", VOLUME)
    [manifest] = namespace.pods(1)
    assert manifest["status"]["qosClass"] == "Guaranteed"
    # The static CPU manager would give it a CPU of its own.
    alone = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    pod = Pod(namespace, background, manifest, "127.0.1.1").start(*alone)
    client = connect(pod.address)
    info = client.info()
    assert (info["multiplexing_api"], info["shards"], info["shards_pinned"]) == ("io_uring", 1, 1)
    client.set("large", "x" * 5_000_000)
    assert client.eval("return redis.call('incr', KEYS[1])", 1, "count") == 1
    pod.stop()
    assert connect(pod.start().address).get("count") == "1"


def test_a_cluster_restarts_warm_but_never_stale(namespace, background):
    namespace.install(CLUSTER, VOLUME)
    pods = start_servers(namespace, background, 3)
    cluster_client(pods[0]).mset_nonatomic(dict.fromkeys(KEYS, "old"))
    template = namespace.get("statefulset", "potsherd")["spec"]["template"]

    namespace.install(CLUSTER, VOLUME, "disruptionBudget.maxUnavailable=2")
    pods[2].stop()
    pods[2].start()
    assert cluster_client(pods[0]).mget_nonatomic(KEYS) == ["old"] * len(KEYS)

    # The last member stops before it hears that it has been left out, and its volume is kept.
    pods[2].stop()
    namespace.install(CLUSTER, VOLUME, "cluster.members=2")
    spread(pods[:2])
    assert namespace.get("statefulset", "potsherd")["spec"]["template"] == template
    cluster_client(pods[0]).mset_nonatomic(dict.fromkeys(KEYS, "new"))
    namespace.install(CLUSTER, VOLUME)
    pods[2].start()
    spread(pods)
    assert set(cluster_client(pods[0]).mget_nonatomic(KEYS)) == {"new", None}


def test_a_cluster_over_tls(namespace, background):
    certificate, key = background.folder / "tls.crt", background.folder / "tls.key"
    names = f"subjectAltName=DNS:*.potsherd-headless.{namespace.name}.svc.cluster.local"
    request = ["openssl", "req", "-x509", "-newkey=rsa:2048", "-noenc", "-subj=/CN=test"]
    run(*request, "-addext", names, "-out", certificate, "-keyout", key)
    namespace.kubectl("create", "secret", "tls", "tls", f"--cert={certificate}", f"--key={key}")
    namespace.install(CLUSTER, "tls.secret=tls")
    pods = start_servers(namespace, background, 3)
    client = cluster_client(pods[0], ssl=True, ssl_ca_certs=certificate)
    client.mset_nonatomic(dict.fromkeys(KEYS, "secret"))
    assert client.mget_nonatomic(KEYS) == ["secret"] * len(KEYS)
    assert "tls-port" in str(client.execute_command("CLUSTER SHARDS"))
    with pytest.raises(redis.RedisError):
        connect(pods[0].address).ping()


def test_envoy_follows_a_resize(namespace, background):
    values = [CLUSTER, "envoy.enabled=true"]
    namespace.install(*values)
    pods = start_servers(namespace, background, 3)
    proxy = Pod(namespace, background, namespace.pods(2, PROXY)[0], "127.0.2.1").start()
    with pytest.raises(redis.AuthenticationError):
        connect(proxy.address, password=None).get("key")
    assert "envoy_redis" in fetch(f"http://{proxy.address}:9901/stats/prometheus")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        fetch(f"http://{proxy.address}:9901/config_dump")

    client = connect(proxy.address)

    def write_and_read(value):
        assert client.mset(dict.fromkeys(KEYS, value))
        assert client.mget(KEYS) == [value] * len(KEYS)
        sizes = [connect(pod.address).dbsize() for pod in pods]
        assert sum(sizes) == len(KEYS) and min(sizes) > 20

    write_and_read("three")
    namespace.install(*values, "cluster.members=4")
    pods += start_servers(namespace, background, 4, first=3)
    spread(pods)
    write_and_read("four")
    assert client.eval("return redis.call('incr', KEYS[1])", 1, "count") == 1
    for command in ["HELLO 3", "BLPOP list 1", "SUBSCRIBE channel"]:
        with pytest.raises(redis.ResponseError):
            client.execute_command(*command.split())
