"""Running programs and waiting for them."""

import subprocess
import time
import urllib.request
from pathlib import Path

import redis

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
POTSHERD = ROOT / "target/debug/potsherd"
PASSWORD = 'open "sesame" $1 %s \\n ü\''


class Failed(Exception):
    pass


def run(*command, **options):
    done = subprocess.run(
        command, check=False, capture_output=True, text=True, timeout=120, **options
    )
    if done.returncode != 0:
        raise Failed(f"{command}:\n{done.stdout}{done.stderr}")
    return done.stdout


def eventually(attempt):
    """Returns the first true result. Until then, a program that is not up yet may fail."""
    deadline = time.monotonic() + 60
    while True:
        try:
            result = attempt()
        except (OSError, redis.RedisError, Failed) as error:
            result, problem = None, error
        else:
            problem = result
        if result:
            return result
        assert time.monotonic() < deadline, f"gave up waiting: {problem!r}"
        time.sleep(0.05)


def fetch(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=10) as response:
        return response.read().decode()


def connect(host="127.0.0.1", port=6379, **options):
    defaults = {"password": PASSWORD, "protocol": 2, "retry": None, "socket_timeout": 30}
    return redis.Redis(host, port, decode_responses=True, **defaults | options)


class Background:
    """Programs that are stopped on leaving the `with` block. Their logs go to a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []

    def start(self, *command, **options):
        name = f"{len(self.processes)}-{Path(command[0]).name}.log"
        with open(self.folder / name, "w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **options)
        self.processes.append(process)
        return process

    def potsherd(self, port, *flags, password=PASSWORD):
        flags = [f"--port={port}", "--shards=2", "--save=", f"--requirepass={password}", *flags]
        process = self.start(POTSHERD, *flags)
        eventually(connect(port=port, password=password).ping)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.kill()
            process.wait()
