import json
import subprocess

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import wince as api
from tests.commands import WINCE, started
from tests.conftest import wince
from tests.makers import openface_text, planted, unit_track
from wince.shards.plumbing.errors import InputError
from wince.trainer.data.timeline import Timeline
from wince.trainer.inference.export import Standalone
from wince.trainer.inference.live import Stream
from wince.trainer.models.network import Network
from wince.trainer.models.shallow.convolutions import one_filter
from wince.trainer.runs.model_file import load_model, save_model

UNITS = unit_track(np.random.default_rng(99), 300)


def untrained(unit_run, **model):
    card = load_model(unit_run).card
    return Network(card.model_copy(update={"model": card.model.model_copy(update=model)})).eval()


@pytest.fixture
def table(tmp_path):
    lines = openface_text(UNITS, fps=25, failed=[0, 1, 50, 51], dropped=range(100, 160)).splitlines()
    (tmp_path / "visit.csv").write_text("".join(f"{line}, {'0' if i else 'turn'}\n" for i, line in enumerate(lines)))
    return tmp_path / "visit.csv"


@pytest.mark.parametrize(("variant", "count"), {"A": 406_001, "B": 824, "C": 2963, "D": 2961}.items())
def test_parameter_counts_are_the_papers(unit_run, variant, count, tmp_path):
    network = untrained(unit_run, variant=variant)
    rows = torch.rand(1, 50, 19)
    before = Standalone(network)(rows)
    network.card.model.finish(network)
    save_model(network, tmp_path / "model.safetensors")
    stored = load_model(tmp_path)
    assert stored.front.channels == 37 and sum(weight.numel() for weight in stored.parameters()) == count
    assert_close(Standalone(stored)(rows), before)


@given(st.integers(1, 90), st.integers(0, 30))
def test_the_fast_filter_is_a_convolution(kernel, extra):
    x, weight = torch.randn(2, kernel + extra, 3).double(), torch.randn(3, kernel).double()
    assert_close(one_filter(x, weight), F.conv1d(x.mT, weight[None]).mT)


def test_a_planted_filter_is_recovered_in_every_group(unit_run):
    scores = json.loads((unit_run / "metrics.json").read_text())
    assert set(scores["groups"]) == {"DE", "HU", "CN"}
    assert all(group["frame"]["pooled"]["ccc"] > 0.95 for group in scores["groups"].values())
    assert set(list(scores["attribution"]["units"])[:2]) == {"AU4 brow lowerer", "AU12 lip corner puller"}


def test_contributions_add_up_to_the_prediction(unit_run, table, tmp_path):
    wince("explain", unit_run, table, "--out", tmp_path / "out")
    parts = pd.read_csv(tmp_path / "out/visit.explained.csv").dropna()
    assert len(parts) == 236 and "AU4 brow lowerer" in (tmp_path / "out/visit.explained.html").read_text()
    np.testing.assert_allclose(parts.loc[:, "bias":].sum(axis=1), parts["prediction"], atol=1e-4)


def test_streamed_scores_equal_the_whole_files(unit_run, table):
    streamed = np.genfromtxt(
        wince("predict", unit_run, "-", input=table.read_text()).splitlines(), delimiter=",", names=True
    )
    whole = api.load(unit_run).predict(table)
    for ours, theirs in {
        "frame": whole.frame,
        "time": whole.time,
        "prediction": whole.score,
        "face": whole.face,
    }.items():
        np.testing.assert_allclose(streamed[ours], theirs, atol=2e-5)


@given(
    st.lists(st.tuples(st.sampled_from([0, 30, 100, 100, 250, 4000]), st.booleans()), min_size=1, max_size=50),
    st.integers(1, 7),
    st.booleans(),
)
def test_any_way_of_cutting_a_stream_gives_the_same_scores(unit_run, frames, cut, causal):
    network = untrained(unit_run, kernel=6, window_s=0.3, causal=causal)
    gaps_ms, face = map(np.array, zip(*frames, strict=True))
    time_s, rows = np.cumsum(gaps_ms) / 1000, torch.rand(len(frames), 19)
    timeline = Timeline.of(time_s, face, 10)
    expected = Standalone(network)(rows[None, timeline.frame_of_tick])[0, timeline.tick_of_frame].detach()
    stream, scored = Stream(network, lambda steps: network.levels(network.prepare(torch.stack(steps)[None]))), []
    arrivals = [(i, time_s[i], rows[i] if face[i] else None) for i in range(len(frames))]
    for first in range(0, len(frames), cut):
        scored += stream.push(arrivals[first : first + cut])
        assert len(stream.ticks) <= sum(network.reach) + 1 and not (causal and stream.waiting)
    scored += stream.close()
    np.testing.assert_allclose(np.array([row[2] for row in scored], float), np.where(face, expected, np.nan), atol=1e-5)


def test_a_causal_model_answers_each_row_before_the_next_arrives(unit_run, table, tmp_path):
    save_model(untrained(unit_run, causal=True), tmp_path / "model.safetensors")
    header, *rows = table.read_text().splitlines(keepends=True)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with started(WINCE, "predict", tmp_path, "-", text=True, bufsize=1, **pipes) as process:
        process.stdin.write(header)
        assert "Lag: 0.00 s" in process.stderr.readline() and process.stdout.readline().startswith("frame")
        for frame, row in enumerate(rows[:5], start=1):
            process.stdin.write(row)
            assert process.stdout.readline().startswith(f"{frame},")


def test_another_tools_units_are_refused(unit_run, tmp_path):
    (tmp_path / "feat.csv").write_text("AU04,frame\n0.5,0\n")
    with pytest.raises(InputError, match=r"from py-feat.*openface"):
        api.load(unit_run).predict(tmp_path / "feat.csv", fps=25)


def test_onnx_matches_at_three_lengths(unit_run, tmp_path):
    wince("export", unit_run, tmp_path / "model.onnx")
    session, whole = onnxruntime.InferenceSession(tmp_path / "model.onnx"), Standalone(load_model(unit_run))
    for rows in (torch.rand(1, steps, 19) * 3 for steps in (1, 50, 700)):
        np.testing.assert_allclose(session.run(None, {"units": rows.numpy()})[0], whole(rows).detach(), atol=1e-4)


def test_it_learns_from_bags_in_a_clinic_table(tmp_path):
    rows, truth = ["video,subject,start,end,score"], ["video,time,score"]
    for seed in range(8):
        units = unit_track(np.random.default_rng(seed), 600)
        (tmp_path / f"{seed}.csv").write_text(openface_text(units))
        rows += [
            f"{seed}.csv,p{seed},{a / 10},{a / 10 + 2},{planted(units)[a : a + 20].max():.4f}"
            for a in range(0, 600, 20)
        ]
        truth += [f"{seed}.csv,{i / 10},{y:.4f}" for i, y in enumerate(planted(units))]
    for name, lines in {"labels": rows, "truth": truth}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    wince("shard", "table", tmp_path / "labels.csv", tmp_path / "shards", "--frame-labels", tmp_path / "truth.csv")
    settings = ["scenario=weak", "steps=300", "batch=5"]
    wince(
        "train",
        "--config",
        "shallow",
        "--target",
        tmp_path / "shards",
        "--test",
        "p7",
        "--out",
        tmp_path / "run",
        *settings,
    )
    assert json.loads((tmp_path / "run/metrics.json").read_text())["frame"]["pooled"]["pcc"] > 0.85
