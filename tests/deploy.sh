#!/usr/bin/env bash
# Runs what is in deploy/: the chart on a real API server and its pods' programs, Envoy, HAProxy,
# Prometheus and redis_exporter. Arguments go to pytest.
#
# It needs micromamba, Python 3, io_uring, unprivileged user namespaces, and these Debian packages:
#   bubblewrap haproxy iproute2 libseccomp2 prometheus prometheus-redis-exporter systemd
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/target/tools/deploy
export PATH=$tools/python/bin:$tools/conda/bin:$PATH:/usr/sbin

if ! cmp --silent tests/deploy/requirements.txt "$tools/requirements.txt"; then
    rm -rf "$tools"
    micromamba create --yes --quiet --prefix "$tools/conda" --channel conda-forge \
        kubernetes-helm=4.2 kubernetes-server=1.34 kubernetes-client=1.34 etcd docker-compose
    python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install --quiet --requirement tests/deploy/requirements.txt
    cp tests/deploy/requirements.txt "$tools/"
fi
cargo build --locked --workspace --bin potsherd

# The tests get a loopback network and a hosts file of their own, so they can use the real ports
# and names, and can reach nothing else.
export POTSHERD_HOSTS=$tools/hosts
echo "127.0.0.1 localhost" >"$POTSHERD_HOSTS"
exec unshare --user --map-root-user --net --mount bash -ec '
    ip link set lo up
    mount --bind "$POTSHERD_HOSTS" /etc/hosts
    exec pytest -q -p no:cacheprovider tests/deploy "$@"' bash "$@"
