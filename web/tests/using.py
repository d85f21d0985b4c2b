"""What a reader does on the paste page, and the logs that they do it with."""

from pathlib import Path

from playwright.sync_api import expect

CORPUS = Path(__file__).parents[2] / "fixtures/corpus"
BRAX = (CORPUS / "founding/brax-sac.log").read_text()
RESNET = (CORPUS / "gpu-runs/resnet-batch.log").read_text()
BARE = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
PHONE = {"width": 360, "height": 740}


def button(page, label):
    return page.get_by_role("button", name=label).first


def choose(page, name, content):
    page.set_input_files("#files", {"name": name, "mimeType": "text/plain", "buffer": content})


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.click("#text")
    page.keyboard.press("Control+V")


def tell(page, field, value):
    if not page.is_visible("#fields"):
        page.click("#more summary")
    (page.select_option if field == "work" else page.fill)(f"#{field}", value)


def answer(page, question, text):
    page.locator("#result:not([inert])").get_by_label(question).fill(text)
    page.keyboard.press("Enter")


def copied(page, label):
    button(page, label).click()
    expect(button(page, label).locator("+ [role=status]")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
