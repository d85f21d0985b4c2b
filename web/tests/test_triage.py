"""The page that `oomdoc triage` writes."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

CORPUS = Path(__file__).parents[2] / "fixtures/corpus"
BRAX = (CORPUS / "founding/brax-sac.log").read_text()
RESNET = (CORPUS / "gpu-runs/resnet-batch.log").read_text()
PAYLOAD = "<img src=x onerror=alert(1)></script>"
PHONE = {"width": 360, "height": 700}
LONG = "/".join(["experiments_of_the_second_week"] * 4)
# What Jenkins sends with an archived file.
JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self'"


def fits(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def job(tab, name):
    return tab.locator(".job").filter(has=tab.get_by_text(f"./{name}", exact=True))


def shown(tab):
    return tab.locator(".group:not([hidden]) > .job:not([hidden]) > summary > code").all_text_contents()


@pytest.fixture
def write_page(oomdoc, tmp_path):
    def write(logs):
        for name, text in logs.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        oomdoc(tmp_path, "triage", ".", "--no-project", "--output", "html=triage.html")
        return tmp_path / "triage.html"

    return write


@pytest.fixture
def night(write_page):
    assert "batch_size=2048" in RESNET
    return write_page(
        {
            "brax.log": BRAX,
            "resnet a#1.log": RESNET,
            "resnet-b.log": RESNET.replace("batch_size=2048", "batch_size=1024"),
            f"{LONG}/hostile.log": f'Traceback (most recent call last):\n  File "/{LONG}/a.py", line 1, in f\n'
            f"KeyError: {PAYLOAD}\n",
            "done.log": "Training finished\n",
            "stopped.log": "step 1\n",
            "garbled.log": "\x01\x02\x03" * 50,
        }
    )


def test_the_chart_filters_by_cause_until_it_is_clicked_again(tab, night):
    tab.goto(night.as_uri())
    assert len(shown(tab)) == 6
    tab.get_by_role("link", name="batch-size").click()
    assert shown(tab) == ["./resnet a#1.log", "./resnet-b.log"]
    expect(tab.get_by_role("status")).to_contain_text("2 shown, of batch-size")
    tab.get_by_role("link", name="batch-size").click()
    assert len(shown(tab)) == 6


def test_the_search_finds_names_and_errors_and_can_be_cleared(tab, night):
    tab.goto(night.as_uri())
    tab.get_by_role("searchbox").fill("RESNET-B")
    assert shown(tab) == ["./resnet-b.log"]
    expect(job(tab, "resnet-b.log")).to_be_visible()
    expect(tab.locator(".group:visible > summary b")).to_have_text("1 of 2 \N{MULTIPLICATION SIGN} batch-size")
    tab.get_by_role("searchbox").fill("keyerror")
    assert shown(tab) == [f"./{LONG}/hostile.log"]
    tab.get_by_role("button", name="Show all").click()
    assert len(shown(tab)) == 6


def test_a_jobs_link_opens_its_report_in_a_new_tab(tab, night):
    tab.goto(night.as_uri())
    link = job(tab, "resnet a#1.log").locator("a").get_attribute("href")
    tab.goto("about:blank")
    tab.goto(night.as_uri() + link)
    expect(job(tab, "resnet a#1.log").get_by_text("2048 → 512")).to_be_in_viewport()
    expect(job(tab, "resnet-b.log").locator("section")).to_be_hidden()


def test_jobs_with_no_ending_and_unread_logs_are_shown_apart_from_those_that_passed(tab, night):
    tab.goto(night.as_uri())
    expect(tab.locator("h1")).to_contain_text("1 passed, 1 with no ending. 1 more file could not be read")
    expect(tab.locator(".unread li")).to_contain_text("garbled.log")
    for heading, name in [("no ending", "stopped.log"), ("passed", "done.log")]:
        expect(job(tab, name).locator("..").locator("b").first).to_have_text(f"1 \N{MULTIPLICATION SIGN} {heading}")


def test_long_paths_wrap_on_a_phone_and_a_logs_text_stays_text(tab, night):
    tab.set_viewport_size(PHONE)
    tab.goto(night.as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    expect(job(tab, f"{LONG}/hostile.log").locator("pre")).to_contain_text(PAYLOAD)
    assert (tab.locator("img").count(), fits(tab)) == (0, True)


def test_with_no_styles_and_no_script_bars_are_drawn_and_links_open_reports(tab, site, night):
    tab.route(site[0], lambda route: route.fulfill(path=night, headers={"Content-Security-Policy": JENKINS}))
    tab.goto(site[0] + "#job-resnet-b.log")
    expect(tab.get_by_role("searchbox")).to_be_hidden()
    assert tab.locator("[style]").count() == 0
    report = job(tab, "resnet-b.log")
    expect(report.get_by_text("1024 → 256")).to_be_visible()
    device, in_use, request = (bar.bounding_box()["width"] for bar in report.locator(".bars rect").all())
    assert device > in_use > request > 0
    assert in_use > 100


def test_reports_past_the_room_for_plain_ones_are_unpacked_by_a_click_or_a_link(tab, write_page):
    page = write_page({f"{number:04}.log": BRAX for number in range(700)})
    tab.goto(page.as_uri() + "#job-0698.log")
    assert tab.locator("[data-at]").count() > 1
    # Not `expect`: on a page this large, its own polling can outlast its timeout.
    assert "0698.log:" in tab.locator('[id="job-0698.log"] section').first.inner_text()
    for name in ["0000.log", "0699.log"]:
        tab.locator(f'[id="job-{name}"]').locator("..").locator("summary").press("Enter")
        assert f"{name}:" in tab.locator(f'[id="job-{name}"] section').first.inner_text()
