# Source this from the project's root. It puts Redis 8.8, pytest, ruff and Helm on PATH, and first
# installs whatever is missing: under target/tools, and Node's clients in tests/node. It needs
# Python 3, Node.js 26 with npm, Chromium, and micromamba unless the servers and Helm are on PATH already.

tools=$PWD/target/tools
export PATH=$tools/python/bin:$tools/redis/bin:$tools/peers:$tools/helm/bin:$PATH

if [[ $(redis-server --version 2>/dev/null) != "Redis server v=8.8."* ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "Put Redis 8.8 on PATH, or micromamba to install it with." >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$tools/redis" --channel conda-forge redis-server=8.8
    hash -r
fi

# The other servers whose snapshots must load, each on PATH under its version.
for peer in redis-server-6.2 redis-server-7.4 valkey-server-9.1; do
    if ! command -v "$peer" >/dev/null; then
        micromamba create --yes --quiet --prefix "$tools/$peer" --channel conda-forge \
            "${peer%-*}=${peer##*-}"
        mkdir --parents "$tools/peers"
        ln --symbolic --force "$tools/$peer/bin/${peer%-*}" "$tools/peers/$peer"
    fi
done

if [[ $(helm version --short 2>/dev/null) != v4.2.* ]]; then
    micromamba create --yes --quiet --prefix "$tools/helm" --channel conda-forge kubernetes-helm=4.2
    hash -r
fi

if ! command -v chromium >/dev/null; then
    echo "Put Chromium on PATH as chromium." >&2
    exit 1
fi

if ! cmp --silent tests/python/requirements.txt "$tools/python/requirements.txt"; then
    python3 -m venv --clear "$tools/python"
    "$tools/python/bin/pip" install --quiet --requirement tests/python/requirements.txt
    cp tests/python/requirements.txt "$tools/python/"
fi

if ! cmp --silent tests/node/package-lock.json tests/node/node_modules/installed-lock.json; then
    npm ci --prefix tests/node --ignore-scripts --no-audit --no-fund --loglevel error
    cp tests/node/package-lock.json tests/node/node_modules/installed-lock.json
fi
