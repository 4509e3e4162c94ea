"""A real run in the real TensorBoard, seen through headless Chromium."""

import io
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.inspecting import command

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH")]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    extras = ["--set=run.histograms=true", "--set=run.video=true", "--set=run.eval_every=4000"]
    done = command("train", "cartpole-ppo", "--steps=8000", "--out", runs / "pole", *extras)
    assert done.returncode == 0, done.stderr
    serve = [sys.executable, "-m", "tensorboard.main", "--host=127.0.0.1", "--port=0"]
    with subprocess.Popen([*serve, "--logdir", runs], stderr=subprocess.PIPE, text=True) as board:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in board.stderr)
            yield next(filter(None, found))[0]
        finally:
            board.terminate()


@pytest.fixture
def open_tab(address, tmp_path):
    """Opens one of TensorBoard's tabs. A picture of it is left in the test's folder."""
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-quic", only_loopback]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 900})

        def open_tab(name):
            page.goto(f"{address}#{name}")
            return page

        yield open_tab
        page.screenshot(path=tmp_path / "tab.png")


def test_scalars(open_tab):
    page = open_tab("scalars&tagFilter=episode/return")
    card = page.locator("tf-scalar-card", has_text="episode/return").first
    curve = card.locator("vz-line-chart2 .line-plot path.line").first
    expect(curve).to_have_attribute("d", re.compile(r"(L[\d.,]+){10}"))


def test_hparams(open_tab):
    table = open_tab("hparams").locator("tf-hparams-table-view")
    expect(table).to_contain_text("pole")
    expect(table).to_contain_text("algorithm.")


def test_text(open_tab):
    text = open_tab("text").locator("tf-text-loader").first
    expect(text).to_contain_text("id: CartPole-v1")


def test_histograms(open_tab):
    card = open_tab("histograms").locator("tf-histogram-loader", has_text="weights/policy").first
    expect(card.locator("g.histogram path.outline").nth(5)).to_be_attached()


def test_the_video(open_tab):
    page = open_tab("images")
    picture = page.locator("tf-image-loader", has_text="eval/video").locator("img")
    expect(picture).to_have_js_property("naturalWidth", 300)
    clip = page.request.get(picture.evaluate("image => image.src")).body()
    assert Image.open(io.BytesIO(clip)).n_frames > 10
