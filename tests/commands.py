"""Run wince as users do, in a process of its own."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
WINCE, DEEPSPEED, TRAIN = BIN / "wince", BIN / "deepspeed", ROOT / "launch/train.py"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real clips and reference outputs are not at hand")


@cache
def has_namespaces():
    tools = shutil.which("unshare") and shutil.which("ip")
    return bool(tools) and not subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode


needs_namespaces = pytest.mark.skipif(not has_namespaces(), reason="needs root and iproute2 for network namespaces")


def isolated(command):
    """With loopback as the only network, wherever the system allows that."""
    prefix = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    return [*prefix * has_namespaces(), *command]


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    assert "Traceback" not in done.stderr, done.stderr[-3000:]
    return done


@contextmanager
def started(*command, **options):
    """A background process; it and all it started are ended on the way out."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        for child in descendants(process):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def descendants(process):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).children(recursive=True)
    return []


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_for(condition, limit_s=180, every_s=0.005):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every_s)


@contextmanager
def two_hosts():
    """Two network namespaces joined by a veth pair: each one's address, and the prefix that runs a command in it."""
    names = [f"wince{os.getpid()}{side}" for side in "ab"]
    try:
        for name in names:
            run("ip", "netns", "add", name)
        run("ip", "-n", names[0], "link", "add", "veth", "type", "veth", "peer", "name", "veth", "netns", names[1])
        for number, name in enumerate(names, start=1):
            run("ip", "-n", name, "addr", "add", f"10.77.0.{number}/24", "dev", "veth")
            for link in ("lo", "veth"):
                run("ip", "-n", name, "link", "set", "dev", link, "up")
        yield [
            (f"10.77.0.{i}", ["ip", "netns", "exec", name, "env", "GLOO_SOCKET_IFNAME=veth"])
            for i, name in enumerate(names, 1)
        ]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)
