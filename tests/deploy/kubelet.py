"""Stands in for a kubelet: runs a pod's command with its user, mounts and seccomp profile.

The machine's own /usr is the image. Pods share one network, so each listens on a loopback address
in place of every address. Resources are not limited.
"""

import base64
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pyseccomp
from programs import DEPLOY, POTSHERD, eventually, fetch

IMAGE = ["/usr", "/bin", "/lib", "/lib64", "/sys", "/etc/hosts", sys.prefix, sys.base_prefix]


def compile_profile(kind, file):
    """RuntimeDefault is played by our own profile without io_uring."""
    profile = json.loads((DEPLOY / "kubernetes/seccomp.json").read_text())
    rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(profile["defaultErrnoRet"]))
    for rule in profile["syscalls"]:
        conditions = [
            pyseccomp.Arg(arg["index"], pyseccomp.MASKED_EQ, arg["value"], arg["valueTwo"])
            for arg in rule.get("args", [])
        ]
        for name in rule["names"]:
            if kind == "Localhost" or not name.startswith("io_uring"):
                rules.add_rule(pyseccomp.ALLOW, name, *conditions)
    # The sandbox's own first process runs under the filter too.
    rules.add_rule(pyseccomp.ALLOW, "wait4")
    rules.export_bpf(file)
    file.seek(0)


def add_name(address, name):
    with open(os.environ["POTSHERD_HOSTS"], "a") as hosts:
        hosts.write(f"{address} {name}\n")


class Pod:
    def __init__(self, namespace, background, manifest, address):
        self.namespace, self.background, self.address = namespace, background, address
        self.metadata, self.spec = manifest["metadata"], manifest["spec"]
        [self.container] = self.spec["containers"]
        self.folder = background.folder / self.metadata["name"]
        if "subdomain" in self.spec:
            service = f"{self.spec['subdomain']}.{namespace.name}.svc.cluster.local"
            self.host = f"{self.spec['hostname']}.{service}"
            add_name(address, self.host)
            add_name(address, service)

    def sync_volumes(self):
        for volume in self.spec["volumes"]:
            folder = self.folder / volume["name"]
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in self.files_of(volume).items():
                (folder / "new").write_bytes(text.replace("0.0.0.0", self.address).encode())
                (folder / "new").replace(folder / name)

    def files_of(self, volume):
        if "configMap" in volume:
            return self.namespace.get("configmap", volume["configMap"]["name"])["data"]
        if "secret" in volume:
            data = self.namespace.get("secret", volume["secret"]["secretName"])["data"]
            items = volume["secret"].get("items", [{"key": key, "path": key} for key in data])
            return {item["path"]: base64.b64decode(data[item["key"]]).decode() for item in items}
        return {}

    def command(self):
        words = self.container["command"] + self.container.get("args", [])
        for variable in self.container.get("env", []):
            label = variable["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
            value = self.metadata["labels"][label]
            words = [word.replace(f"$({variable['name']})", value) for word in words]
        return words

    def sandbox(self):
        user = str(self.spec["securityContext"]["runAsUser"])
        flags = ["--unshare-user", "--uid", user, "--gid", user, "--cap-drop", "ALL"]
        flags += ["--die-with-parent", "--clearenv", "--ro-bind", "/proc", "/proc", "--dev", "/dev"]
        flags += ["--setenv", "PATH", f"{sys.prefix}/bin:/usr/bin"]
        for path in IMAGE:
            flags += ["--ro-bind-try", path, path]
        flags += ["--tmpfs", "/usr/local/bin", "--ro-bind", POTSHERD, "/usr/local/bin/potsherd"]
        for mount in self.container["volumeMounts"]:
            bind = "--ro-bind" if mount.get("readOnly") else "--bind"
            flags += [bind, self.folder / mount["name"], mount["mountPath"]]
        return [shutil.which("bwrap"), *flags, "--remount-ro", "/"]

    def start(self, *wrapper):
        self.sync_volumes()
        with tempfile.TemporaryFile() as profile:
            command = self.command()
            if self.container["name"] == "potsherd":
                compile_profile(self.spec["securityContext"]["seccompProfile"]["type"], profile)
                command = ["--seccomp", str(profile.fileno()), *command, "--bind", self.address]
            self.process = self.background.start(
                *wrapper, *self.sandbox(), *command, pass_fds=[profile.fileno()]
            )
        eventually(lambda: self.probe("readinessProbe"))
        return self

    def probe(self, kind):
        request = self.container[kind]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        return fetch(f"http://{self.address}:{ports[request['port']]}{request['path']}")

    def stop(self):
        pid = self.process.pid
        os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGTERM)
        assert self.process.wait(self.spec["terminationGracePeriodSeconds"]) == 0
