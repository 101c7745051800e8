"""Traced in a clean environment, since MLflow turns its own telemetry off under pytest and CI."""

import ipaddress
import json
import re
import shutil

import pytest

from tests.commands import BIN, DEEPSPEED, TRAIN, WINCE, isolated, needs_namespaces, run
from tests.conftest import SPLIT, TINY

pytestmark = [needs_namespaces, pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")]


def traced(home, *command):
    """What the command printed, and the addresses beyond loopback that it named."""
    log = home / "calls.log"
    tracer = [
        shutil.which("strace"),
        "--seccomp-bpf",
        "-f",
        "-qq",
        "-e",
        "trace=connect,bind",
        "-e",
        "signal=none",
        "-o",
        log,
    ]
    said = run(
        *isolated(["env", "-i", f"HOME={home}", f"PATH={BIN}:/usr/bin:/bin", *tracer, *command]), cwd=home
    ).stdout
    calls = log.read_text()
    addresses = map(ipaddress.ip_address, re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    outside = {str(a) for a in addresses if not (getattr(a, "ipv4_mapped", None) or a).is_loopback}
    return said, outside | ({"a name server"} if "htons(53)" in calls else set())


def test_the_trace_sees_a_listener_on_all_interfaces(tmp_path):
    assert traced(tmp_path, "python", "-c", "import socket; socket.socket().bind(('', 0))")[1] == {"0.0.0.0"}


def test_the_demo_learns_and_stays_on_loopback(tmp_path):
    said, outside = traced(tmp_path, WINCE, "demo")
    frame = json.loads((tmp_path / "demo/run/metrics.json").read_text())["frame"]
    assert not outside and "synthetic" in said and "mlflow ui" in said
    assert frame["pooled"]["mae"] < frame["zero"]["pooled"]["mae"]


def test_two_ranks_stay_on_loopback(target, source, tmp_path):
    arguments = ["--config", "small", "--target", target, "--source", source, *SPLIT, *TINY, "--out", "run"]
    assert not traced(tmp_path, DEEPSPEED, "--num_accelerators", 2, TRAIN, *arguments)[1]


def test_a_search_stays_on_loopback(target, tmp_path):
    arguments = ["--config", "small", "--target", target, *TINY, "steps=3", "scenario=weak", "--out", "search"]
    assert not traced(tmp_path, WINCE, "tune", *arguments, "--folds", "a", "--trials", 2)[1]
