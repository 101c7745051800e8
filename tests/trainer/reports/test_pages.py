"""The pages as people meet them: in a browser, on a phone, by keyboard and on paper."""

import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.commands import ROOT
from tests.conftest import TINY, fit
from tests.makers import encode, takes, write_shards
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.data.folds import make_fold
from wince.trainer.inference.predict import Prediction
from wince.trainer.reports.page import clock
from wince.trainer.reports.review import render_review
from wince.trainer.runs.model_file import read_card
from wince.trainer.scores.scale import ScoreScale
from wince.tuning.plan import Study
from wince.tuning.report import write_study_report
from wince.tuning.space import make_space

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}
LONG = "x<b>#1%_a_patient_with_a_very_long_identifier_from_the_second_site"
TESTED = [*"efghijklm", LONG]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    def open_page(path, viewport=LAPTOP):
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.set_viewport_size(viewport)
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
        return page

    context, errors = browser.new_context(), []
    yield open_page
    context.close()
    assert not errors


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("secret-ward"), takes([*"abcd", *TESTED]))


@pytest.fixture(scope="module")
def study(ward, tmp_path_factory):
    """Two rows of two folds, one of which failed. Its runs are made here, since Ray has no part in the report."""
    config = load_config("small", [*TINY, "scenario=weak"])
    fold = make_fold(ShardSet(ward), TESTED, ["d"], ["a", "b", "c"])
    folds = {"one": fold.model_copy(update={"test": frozenset(TESTED)})}
    folds["two"] = fold.model_copy(update={"train": frozenset("ab"), "test": frozenset("c")})
    places = {"target": ward, "source": None, "out": tmp_path_factory.mktemp("study")}
    plan = Study(kind="bags", config=config, folds=folds, seeds=[0], sizes=[8, 32], **places)
    for search in (searches := plan.searches()):
        stage, fails = search.next_stage(), (search.row, search.fold_name) == ("bags-of-8", "two")
        if not fails:
            fit(stage.job)
        search.record(stage, 0, config.steps, "The disk is full." * fails)
    space = make_space(load_config("small"), ["optimizer.weight_decay=0:1", "loss.temperature=0.1:1"])
    write_study_report(replace(plan, space=space), searches)
    return plan.out


@pytest.fixture(scope="module")
def run(study):
    return study / "bags-of-32/one/seed-0"


def printed(page):
    """The text of each sheet, and how near any of it comes to the right edge."""
    sheets = [(sheet.get_textpage(), sheet.get_width()) for sheet in pypdfium2.PdfDocument(page.pdf(format="A4"))]
    margin = min(width - text.get_rect(i)[2] for text, width in sheets for i in range(text.count_rects()))
    return [text.get_text_bounded() for text, _ in sheets], margin


@pytest.mark.parametrize("kind", ["study", "run"])
def test_every_table_cell_survives_on_paper(visit, request, kind):
    page = visit(request.getfixturevalue(kind) / "report.html")
    assert page.evaluate("[...document.querySelectorAll('.wide')].every(one => one.scrollWidth <= one.clientWidth)")
    rows = page.evaluate("[...document.querySelectorAll('tbody tr')].map(row => row.innerText)")
    headers = page.evaluate("[...document.querySelectorAll('th')].map(cell => cell.innerText)")
    sheets, margin = printed(page)
    paper = "".join("".join(sheets).split()).replace("\x02", "-").replace("\ufffe", "-")  # A hyphen that ends a line.
    wanted = Counter("".join(text.split()) for text in [*rows, *headers])
    assert len(rows) > 30 and not [text for text, times in wanted.items() if paper.count(text) < times]
    assert margin > 35
    for sheet in sheets:  # No caption has parted from its chart.
        assert len(re.findall(r"/[01]\s", sheet)) == sheet.count("time (min:s)")


@pytest.mark.parametrize("kind", ["study", "run"])
def test_a_report_answers_first_names_its_scale_and_links_to_files_that_exist(visit, request, kind):
    folder = request.getfixturevalue(kind)
    page = visit(folder / "report.html", PHONE)
    answer = page.inner_text(".answer")
    assert f"{10 + (kind == 'study')} people whom it never saw" in answer and "best trivial guess" in answer
    assert "worst on" in answer and ("1 of 4 runs, which failed" in answer) == (kind == "study")
    assert {*page.locator(".chart > .name:first-child").all_inner_texts()} == {"score (0 to 5)"}
    assert {"ICC absolute", "Bias", "window", "subject mean"} <= {*page.locator("dt").all_inner_texts()}
    links = {unquote(link.get_attribute("href")) for link in page.locator("a").all()}
    assert links >= {"scores.csv", "scores.tex", "agreement.pdf", "bland-altman.pdf", "roc.pdf"}
    assert all((folder / link).is_file() for link in links)
    assert sum(link.endswith("report.html") for link in links) == 3 * (kind == "study")
    assert "True score (0 to 5)" in pypdfium2.PdfDocument(folder / "agreement.pdf")[0].get_textpage().get_text_bounded()


def test_a_study_scores_its_folds_together_against_each_folds_own_guess(study):
    folds = sorted(study.glob("bags-of-32/*/seed-0"))
    means = [json.loads((fold / "metrics.json").read_text())["guesses"]["mean"] for fold in folds]
    frames = pd.concat(pd.read_csv(f / "predictions.csv").assign(guess=m) for f, m in zip(folds, means, strict=True))
    frames, row = frames.dropna(), pd.read_csv(study / "guesses.csv").iloc[0]
    errors = [(frames[column] - frames["truth"]).abs().mean() for column in ("prediction", "guess")]
    assert means[0] != means[1] and [row["MAE"], row["MAE of mean"]] == pytest.approx(errors, abs=1e-4)
    assert pd.read_csv(study / "differences.csv")["MAE low"].notna().all()


def test_a_model_file_says_how_it_did_and_names_nobody(run):
    origin, scores = read_card(run).provenance, json.loads((run / "metrics.json").read_text())
    assert (origin.people, origin.tested.people, origin.tested.mae) == (3, 10, scores["frame"]["pooled"]["mae"])
    assert not re.search(b"secret-ward|long_identifier", (run / "model.safetensors").read_bytes())


def review(folder, run, score):
    """The page of a video of ten frames a second."""
    score, card = np.array(score, np.float32), read_card(run)
    frame = np.arange(len(score))
    parts = {"frame": frame, "time": frame / 10, "score": score, "face": np.isfinite(score), "box": np.zeros(0)}
    prediction = Prediction(**parts, seconds=len(score) / 10, threshold=1, remarks=[])
    encode(folder / "visit #1.mp4", [np.zeros((48, 64, 3), np.uint8)] * len(score), rate=10)
    page = render_review("visit", "visit #1.mp4", prediction, card, ScoreScale.of(card))
    (folder / "visit.html").write_text(page, encoding="utf-8")
    return folder / "visit.html"


EPISODES = [*[0, 0, 2, 2.486, 2, 0, 0, 0, 0, 0] * 40, 3, 0, np.nan, np.nan, 0]


def at(page):
    return pytest.approx(page.evaluate("document.querySelector('video').currentTime"), abs=0.01)


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
def test_the_keyboard_seeks_by_curve_and_by_episode_with_the_face_in_view(visit, run, tmp_path, viewport):
    page = visit(review(tmp_path, run, EPISODES), viewport)
    page.wait_for_function("document.querySelector('video').readyState > 1")
    for _ in range(12):  # Past the player's own controls.
        if not page.locator("svg.curve:focus").count():
            page.keyboard.press("Tab")
    for key, time_s in [("ArrowRight", 1), ("Shift+ArrowRight", 1.1), ("End", 40.5), ("ArrowLeft", 39.5), ("Home", 0)]:
        page.keyboard.press(key)
        assert at(page) == time_s
    for time_s in (0.2, 0.5, 0.3, 1.2):
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert at(page) == time_s
    page.get_by_role("link", name="0:39.3").click()
    assert at(page) == 39.3
    page.get_by_text("2.5 of 5", exact=True).last.click()
    assert at(page) == 39.2
    expect(page.locator("video")).to_be_in_viewport(ratio=0.99)


def test_the_review_page_gives_scale_threshold_gaps_and_the_models_record(visit, run, tmp_path):
    page = visit(review(tmp_path, run, EPISODES))
    text = page.inner_text("body")
    for words in ("40 episodes", "2.5 of 5", "0:40.2 to 0:40.4", "1 such peak", "of 3 people", "On 10 people whom"):
        assert words in text
    assert page.locator(".curve .episodes").get_attribute("d").count("M") == 40 and "not a medical device" in text
    assert "threshold, 1" in page.inner_text(".key") and "true" not in page.inner_text(".key")
    assert "".join(printed(page)[0]).count("2.5 of 5") == 40


def test_a_page_speaks_of_a_missing_face_first_or_not_at_all(visit, run, tmp_path):
    page = visit(review(tmp_path, run, [np.nan] * 20), PHONE)
    expect(page.get_by_text("No face was seen in this video, so nothing is known")).to_be_in_viewport()
    assert "episode" not in page.inner_text("body").lower()
    text = visit(review(tmp_path, ROOT / "tests/formats/v1/faces/run", [0] * 20)).inner_text("body")
    assert "no face" not in text.lower() and "no episode" in text and "does not say what it was trained on" in text


def test_a_page_without_its_video_says_so(visit, run, tmp_path):
    expect(visit(path := review(tmp_path, run, EPISODES)).get_by_role("alert")).to_be_hidden()
    (tmp_path / "visit #1.mp4").unlink()
    expect((page := visit(path)).get_by_role("alert")).to_contain_text("visit #1.mp4")
    assert not page.locator("video, td a").count() and "2.5 of 5" in page.inner_text("table")


def test_the_clock_is_a_players():
    assert [*map(clock, (0, 7.84, 59.96, 3599.99, 3725.3))] == ["0:00.0", "0:07.8", "1:00.0", "1:00:00.0", "1:02:05.3"]


@pytest.mark.parametrize(("finished", "said"), [(0, "No run finished"), (1, "leave out 1 of 2 runs")])
def test_a_study_whose_first_seed_or_every_run_failed_still_has_a_report(target, tmp_path, finished, said):
    folds = {"e": make_fold(ShardSet(target), ["e"], ["d"])}
    config = load_config("small", [*TINY, "scenario=weak"])
    plan = Study(
        kind="loso", config=config, folds=folds, seeds=[0, 1], target=target, source=None, out=tmp_path, threshold=3
    )
    for search in (searches := plan.searches())[2 - finished :]:
        fit(search.next_stage().job)
    write_study_report(plan, searches)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert said in page and ("threshold of 3" in page) == ("with seed 1" in page) == bool(finished)
