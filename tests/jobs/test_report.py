"""The report in a real browser, and each warning with and without its cause."""

import contextlib
import gzip
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.harness import APART, adult_config, example, run_job

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@contextlib.contextmanager
def opened(output):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    address, noises, requests = (output.path / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda one: noises.append(one))
        page.on("request", lambda one: requests.append(one.url))
        page.goto(address)
        yield page
    assert (noises, requests) == ([], [address])


def test_adults_report_has_the_known_figures(tmp_path, data):
    with opened(run_job(tmp_path, **adult_config(data))) as page:
        assert "read\t48,842" in page.inner_text("#accounting")
        assert "test\t16,281" in page.inner_text("#splits")
        assert "3,846 23.6%" in page.inner_text("#classes")
        assert "also occur in 'train'" in page.inner_text("#attention")
        age = page.locator("article", has=page.get_by_role("heading", name="age", exact=True))
        assert "mean 38." in age.text_content()
        assert age.locator("path").count() == 6
        assert "data.load('train'" in page.inner_text("#load")


def test_multi30ks_report_has_lengths_and_tokens(tmp_path, data):
    output = example(tmp_path, "multi30k.yaml", data / "parallel/multi30k")
    lines = len(gzip.decompress((data / "parallel/multi30k/val.en.gz").read_bytes()).splitlines())
    with opened(output) as page:
        assert f"eval\t{lines:,}" in page.inner_text("#splits")
        english = page.locator("article", has=page.get_by_role("heading", name="en", exact=True))
        assert "After: length" in english.text_content()
        assert "a" in english.locator("bdi").all_text_contents()


def test_markup_stays_text(tmp_path):
    name, cell = "<img src=x onerror=alert(1)>", "</td><script>alert('`<b>`')</script>"
    text = f"{name},y\n" + f"{cell},{cell}\n" * 40 + "<u>\n"
    settings = {"label": "y", "input": {"max_rejected": 1, "delimiter": ",", "header": True}}
    settings |= {"split": APART, "checks": {"allow": {"label_leak": True}}}
    with opened(run_job(tmp_path, text, to=tmp_path / "<u>out", **settings)) as page:
        assert page.locator("img, script, u, li b").count() == 0
        assert name in page.locator("h3").all_text_contents()
        assert cell in page.locator("bdi").all_text_contents()
        assert cell in page.inner_text("#classes")
