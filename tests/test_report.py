"""The run's report, in a real browser."""

import io
import os
import shutil

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait
from support import needs, read_tsv

from tetherfold.formats.tables import read_table
from tetherfold.report.run_page import write_run_page

pytestmark = needs("chromedriver")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = [
        "headless",
        "window-size=1300,1700",
        "enable-unsafe-swiftshader",
        "no-first-run",
        "disable-quic",
    ]
    flags += ["disable-background-networking", "disable-component-update", "disable-sync"]
    flags += [
        "host-resolver-rules=MAP * ~NOTFOUND",
        f"user-data-dir={tmp_path_factory.mktemp('browser')}",
    ]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def wait_for(browser, name):
    WebDriverWait(browser, 60).until(
        lambda _: find(browser, "#target")[0].get_attribute("data-shown") == name
    )


def names(browser):
    return [cell.text for cell in find(browser, "#targets tbody button")]


def sort_by(browser, heading):
    next(button for button in find(browser, "#targets th button") if button.text == heading).click()


def test_every_view_of_a_target_is_drawn_without_a_network(browser, example):
    summary = read_tsv(example / "summary.tsv")
    browser.get((example / "report.html").as_uri())
    wait_for(browser, summary["target"][0])
    sort_by(browser, "GDT-MM")
    assert names(browser) == summary.sort("gdt_mm")["target"].to_list()
    find(browser, "#targets tbody tr")[-1].click()
    wait_for(browser, "1zx6_A")
    pixels = imread(io.BytesIO(find(browser, "#viewer")[0].screenshot_as_png))
    assert np.mean(pixels[..., 2] > pixels[..., 0] + 0.3) > 0.02  # a confident model is blue
    find(browser, "#overlays input")[1].click()
    assert not np.array_equal(
        pixels, imread(io.BytesIO(find(browser, "#viewer")[0].screenshot_as_png))
    )
    assert "1sem_A" in find(browser, "#alignment")[0].text
    assert len(find(browser, "#coverage rect")) > 66
    assert "expected within 10 Å" in find(browser, "#map-note")[0].text
    assert "Ramachandran outliers" in find(browser, "#geometry")[0].text
    assert len(find(browser, "#plots circle")) == 8
    assert not browser.get_log("browser")


def test_a_thousand_targets_can_be_found_and_their_text_stays_text(browser, example, tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    summary = pl.concat([read_tsv(example / "summary.tsv")] * 250).with_columns(
        target=pl.format("t{}", pl.int_range(1000)), message=pl.lit(markup)
    )
    page = read_table(example / "work" / "0.models.parquet")["page"][0]
    write_run_page(tmp_path / "report.html", summary, dict.fromkeys(summary["target"], page))
    assert (tmp_path / "report.html").stat().st_size < 30e6
    browser.get((tmp_path / "report.html").as_uri())
    sort_by(browser, "target")
    sort_by(browser, "target")
    assert names(browser)[:2] == ["t999", "t998"]
    find(browser, "#filter")[0].send_keys("t777")
    find(browser, "#targets tbody tr")[0].click()
    wait_for(browser, "t777")
    assert find(browser, "#message")[0].text == markup
    assert not find(browser, "img")
    assert not browser.get_log("browser")
