"""A real API server and its controllers, with no nodes: pods are admitted, but never start."""

import json
import secrets

from programs import DEPLOY, PASSWORD, eventually, run

CHART = DEPLOY / "helm/potsherd"


def start_control_plane(programs):
    """Returns the flag that leads a client to it."""
    folder, token = programs.folder, secrets.token_hex()
    (folder / "tokens").write_text(f"{token},tester,1,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": "apiserver.crt"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    kubeconfig = f"--kubeconfig={folder}/config"
    programs.start("etcd")
    programs.start(
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--cert-dir=.",
        "--token-auth-file=tokens",
        "--service-account-issuer=test",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.0.0.0/24",
    )
    eventually(lambda: run("kubectl", kubeconfig, "get", "--raw=/readyz"))
    programs.start(
        "kube-controller-manager",
        kubeconfig,
        "--leader-elect=false",
        "--secure-port=0",
        "--controllers=statefulset,deployment,replicaset,serviceaccount,disruption",
    )
    return kubeconfig


class Namespace:
    """One that enforces the "restricted" Pod Security standard, and has the password's Secret."""

    def __init__(self, kubeconfig, name):
        self.name = name
        self.flags = [kubeconfig, f"--namespace={name}"]
        self.kubectl("create", "namespace", name)
        self.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        # As an editor on Windows would save it.
        password = f"--from-literal=password=\ufeff{PASSWORD}\r\n"
        self.kubectl("create", "secret", "generic", "potsherd", password)
        eventually(lambda: self.get("serviceaccount", "default"))

    def kubectl(self, *arguments):
        return run("kubectl", *self.flags, *arguments)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json"))

    def install(self, *values):
        flags = [f"--set={value}" for value in ["settings.shutdown-delay=1", *values]]
        run("helm", *self.flags, "upgrade", "--install", "potsherd", CHART, *flags)

    def pods(self, count, selector=None):
        """Waits for this many, and returns them in order of name."""
        labels = selector or {"app.kubernetes.io/component": "server"}
        flag = "--selector=" + ",".join(f"{name}={value}" for name, value in labels.items())

        def all_of_them():
            pods = self.get("pods", flag)["items"]
            return len(pods) == count and pods

        return eventually(all_of_them)
