#!/usr/bin/env bash
# Writes the files that come from the Helm chart. With --check, it fails if any is out of date.
set -euo pipefail
cd "$(dirname "$0")"

chart() {
    helm template potsherd helm/potsherd --namespace potsherd "$@" | sed '/^# Source: /d; /^$/d'
}

proxy() {
    chart --set cluster.enabled=true,envoy.enabled=true --show-only templates/envoy-settings.yaml "$@"
}

bootstrap() {
    proxy | sed -n 's/^    //; /^# Envoy/,$p'
}

files() {
    "$1" kubernetes/single.yaml chart
    "$1" kubernetes/cluster.yaml chart --set cluster.enabled=true
    "$1" kubernetes/cluster-proxy.yaml proxy --show-only templates/envoy.yaml
    "$1" envoy/envoy.yaml bootstrap
}

content() {
    echo "# Generated from deploy/helm/potsherd by deploy/generate.sh."
    "$@"
}

write() { content "${@:2}" >"$1"; }
check() { content "${@:2}" | diff --unified "$1" -; }

if [[ ${1-} == --check ]]; then files check; else files write; fi
