"""One log follows another, and nothing of the last one stays."""

import pytest
from playwright.sync_api import expect
from using import BARE, BRAX, CORPUS, RESNET, button, choose, paste, tell

# The worker gets nothing until `release()` is called.
HOLD_THE_WORKER = """() => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (message) {
        window.release = () => (Worker.prototype.postMessage = post).call(this, message);
    };
}"""


@pytest.mark.parametrize("give", [paste, lambda page, text: (page.click("#text"), page.keyboard.insert_text(text))])
def test_a_paste_into_the_box_replaces_an_example(page, give):
    button(page, "Brax").click()
    expect(page.locator("#report")).to_contain_text("Replay buffer")
    give(page, RESNET)
    expect(page.locator("#report h2")).to_have_text(
        ["The batch does not fit: 6.12 GiB refused with 73.21 GiB of 79.18 GiB in use"]
    )
    expect(page.locator("#text")).to_have_value(RESNET)
    expect(page.locator("#status")).to_contain_text("replaced the last log")
    expect(page.locator("#join")).to_be_hidden()


def test_two_pastes_are_one_job_only_on_request(page):
    paste(page, "batch_size=64\n")
    expect(page.locator("#report")).to_contain_text("No crash")
    paste(page, BARE)
    expect(page.locator("#report")).to_contain_text("2.00 GiB")
    expect(page.locator("#report")).not_to_contain_text("64 →")
    button(page, "Read both as one job").click()
    expect(page.locator("#report")).to_contain_text("64 →")
    expect(page.locator("#log summary")).to_have_text(["log", "log (2)"])


def test_clear_leaves_nothing(page):
    choose(page, "job.log", BRAX.encode())
    tell(page, "card-size", "24 GB")
    expect(page.locator("#told")).to_contain_text("24 GB")
    button(page, "Clear").click()
    expect(page.locator("#result")).to_be_hidden()
    expect(page.locator("#text")).to_be_editable()
    assert [page.input_value("#text"), page.input_value("#card-size"), page.inner_text("#state")] == ["", "", ""]


@pytest.mark.parametrize(
    "give",
    [paste, lambda page, text: choose(page, "job.log", text.encode()), lambda page, _: button(page, "PyTorch").click()],
)
def test_the_fields_go_with_their_log(page, give):
    tell(page, "card-size", "24 GB")
    tell(page, "settings", "batch_size=64")
    paste(page, BARE)
    expect(page.locator("#report")).to_contain_text("64 →")
    give(page, RESNET)
    expect(page.locator("#report")).to_contain_text("live arrays fill 92%")
    expect(page.locator("#report")).to_contain_text("2048 →")
    expect(page.locator("#status")).to_contain_text("The fields were cleared")
    assert (page.input_value("#card-size"), page.input_value("#settings")) == ("", "")


@pytest.mark.parametrize(
    ("log", "field", "wrong", "said", "right"),
    [
        (RESNET, "card-size", "24 GB", "a card of 24.00 GiB, but log:50 shows 79.18 GiB", "80 GB"),
        (RESNET, "card-size", "4090", "log:50 shows 79.18 GiB", "H100"),
        (RESNET, "settings", "batch_size=64", "batch_size=64, but log:1 shows batch_size=2048", "batch_size=2048"),
        (RESNET, "command", "python resnet.py --batch-size 8", "log:1 shows batch_size=2048", "python resnet.py"),
        (RESNET, "work", "serving", "signs of training", "training"),
        ("step 500 loss 1.2\n" + BARE, "step", "3", "step 3, but log:1 shows step 500", "520"),
        ((CORPUS / "host/pbs-array-job-summary.log").read_text(), "host-memory", "1 TB", "of RAM, but log:", "32 GB"),
    ],
    ids=["size", "card", "setting", "command", "work", "step", "ram"],
)
def test_a_field_that_contradicts_the_log_is_said_to(page, log, field, wrong, said, right):
    paste(page, log)
    tell(page, field, wrong)
    expect(page.locator("#conflicts")).to_contain_text(said)
    button(page, "Go by the log").click()
    expect(page.locator("#conflicts")).to_be_empty()
    expect(page.locator(f"#{field}")).to_have_value("")
    tell(page, field, right)
    expect(page.locator("#result:not([inert]) #conflicts")).to_be_empty()


def test_a_setting_that_the_log_leaves_open_is_not_contradicted(page):
    tell(page, "settings", "batch_size=64 dtype=fp16")
    paste(page, "Namespace(batch_size=None, dtype='auto')\n" + BARE)
    expect(page.locator("#report")).to_contain_text("2.00 GiB")
    expect(page.locator("#conflicts")).to_be_empty()


def test_no_old_report_can_be_copied_while_the_next_is_read(page):
    paste(page, BRAX)
    expect(page.locator("#report")).to_contain_text("Replay buffer")
    page.evaluate(HOLD_THE_WORKER)
    tell(page, "step", "5")
    expect(page.locator("#status")).to_contain_text("Reading")
    page.focus("#copy-json")
    expect(page.locator("#copy-json")).not_to_be_focused()
    choose(page, "next.log", RESNET.encode())
    expect(page.locator("#status")).to_have_text("Reading next.log…")
    expect(page.locator("#result")).to_be_hidden()
    page.evaluate("release()")
    expect(page.locator("#report")).to_contain_text("The batch does not fit")


def test_a_long_paste_shows_in_the_box_and_outlasts_a_key(page):
    paste(page, "step 1 loss 2\n" * 30_000 + RESNET)
    expect(page.locator("#report")).to_contain_text("The batch does not fit")
    expect(page.locator("#about-text")).to_contain_text("to line 30,050")
    for key in ("Enter", "x", "Backspace"):
        page.keyboard.press(key)
    assert page.input_value("#text").endswith(RESNET)
    expect(page.locator("#result:not([inert])")).to_contain_text("The batch does not fit")
    paste(page, BRAX)
    expect(page.locator("#report")).to_contain_text("Replay buffer")
    expect(page.locator("#text")).to_be_editable()
