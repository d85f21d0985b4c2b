"""The log beside the report."""

import re

import pytest
from playwright.sync_api import expect
from using import PHONE, RESNET, button, choose, fits, paste

STEPS = "".join(f"step {step} loss 0.{step}\n" for step in range(1500))


def test_it_opens_at_the_failure_and_steps_to_the_other_evidence(page):
    paste(page, RESNET)
    expect(page.locator(".evidence", has_text="Tried to allocate")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#later")).to_be_disabled()
    for _ in range(2):
        button(page, "Earlier").click()
    expect(page.locator(".evidence", has_text="batch_size=2048")).to_be_in_viewport()


def test_a_phone_is_taken_to_the_report(page):
    page.set_viewport_size(PHONE)
    page.click("#more summary")
    paste(page, RESNET)
    expect(page.locator("#report h2")).to_be_in_viewport()
    page.locator("#pane").scroll_into_view_if_needed()
    expect(page.locator(".evidence", has_text="Tried to allocate")).to_be_in_viewport()
    assert fits(page)


@pytest.mark.parametrize(
    "start",
    [
        STEPS,
        "".join(
            f"read {''.join(chr(ord('g') + int(digit)) * 3 for digit in str(n))} {'z' * (n % 97)}\n"
            for n in range(5000)
        ),
        "".join(f"[rank{rank}]: step {step} loss 0.{step}\n" for step in range(3000) for rank in range(4)),
    ],
    ids=["thinned by the scan", "too long to show", "ranks in turns"],
)
def test_each_line_is_shown_or_counted_as_left_out(page, start):
    choose(page, "job.log", (start + RESNET).encode())
    expect(page.locator("#report")).to_contain_text("The batch does not fit")
    gaps = [int(re.sub(r"\D", "", gap)) for gap in page.locator(".gap").all_inner_texts()]
    assert gaps
    assert sum(gaps) + page.locator(".line").count() == (start + RESNET).count("\n")


def test_of_64_ranks_only_the_quoted_one_is_laid_out(page, tmp_path):
    for rank in range(64):
        (tmp_path / f"rank{rank:02}.log").write_text(STEPS + (RESNET if rank >= 40 else ""))
    page.set_input_files("#files", sorted(tmp_path.iterdir()))
    expect(page.locator("#status")).to_have_text("Read 64 files.", timeout=120_000)
    expect(page.locator("#log summary")).to_have_count(64)
    expect(page.locator("#log [open] summary")).to_have_text(["rank40.log"])
    expect(page.locator(".failure")).to_be_in_viewport()
    # Laying out lines is what holds a page still.
    assert page.locator(".line").count() < 2500
    assert page.locator("[open] .line").count() < 300
    page.get_by_text("rank63.log", exact=True).click()
    expect(page.locator("#log details").last.get_by_text("Tried to allocate")).to_be_visible()
