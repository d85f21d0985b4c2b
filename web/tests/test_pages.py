import gzip
import json

import pytest
from playwright.sync_api import expect
from using import BARE, BRAX, CORPUS, PHONE, RESNET, button, choose, copied, fits, paste, tell

PAYLOAD = "<img src=x onerror=alert(1)><script>alert(2)</script>"
HOSTILE = f"""Traceback (most recent call last):
  File "/home/ada/{PAYLOAD}.py", line 8, in {PAYLOAD}
    step("</pre></details></template>{PAYLOAD}")
RuntimeError: CUDA out of memory. Tried to allocate 50.00 GiB {PAYLOAD}
"""


def test_each_example_gives_the_commands_report_with_no_request(page, site, oomdoc):
    loaded = len(site[1])
    founding = ["brax-sac", "habitat-ddppo", "alphazero-connect-four", "sheeprl-dreamer"]
    paths = [CORPUS / "gpu-runs/resnet-batch.log", *(CORPUS / f"founding/{name}.log" for name in founding)]
    for example, path in zip(page.locator("#examples button").all(), paths, strict=True):
        example.click()
        expect(page.locator("#status")).to_contain_text(f"Read {path.name}")
        report = copied(page, "Copy as JSON")
        assert report == oomdoc(path.parent, path.name, "--no-project", "--format", "json")
        marked = page.locator(".evidence").evaluate_all("lines => lines.map(line => +line.dataset.number)")
        assert set(marked) == {
            item["line"] for finding in json.loads(report)["findings"] for item in finding["evidence"]
        }
    assert site[1][loaded:] == []


def test_a_paste_the_fields_and_the_buttons_work_from_the_keyboard(page, oomdoc, tmp_path):
    (tmp_path / "log").write_text(BARE)
    page.evaluate("text => navigator.clipboard.writeText(text)", BARE)
    page.keyboard.press("Control+V")
    page.press("#more summary", "Enter")
    for key in ("Tab", *"24 GB", "Tab", *"batch_size = 64"):
        page.keyboard.press(key)
    expect(page.locator("#result:not([inert])")).to_contain_text("batch_size: 64 →")
    button(page, "Copy as JSON").press("Enter")
    expect(page.locator("#copied")).to_contain_text("Copied")
    options = ("--no-project", "--device-memory=24GB", "--set=batch_size=64", "--format=json")
    assert page.evaluate("navigator.clipboard.readText()") == oomdoc(tmp_path, "log", *options)
    page.fill("#card-size", "big")
    expect(page.locator("#status")).to_contain_text("write a number and a unit")


def test_a_copy_gives_its_sign_beside_its_own_button(page, oomdoc, tmp_path):
    (tmp_path / "log").write_text(RESNET)
    paste(page, RESNET)
    assert copied(page, "Copy this fix") == page.locator("pre.paste").first.text_content()
    assert copied(page, "Copy the report as Markdown") == oomdoc(tmp_path, "log", "--no-project", "--format=markdown")
    expect(page.get_by_text("Copied")).to_have_count(1)
    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject() }")
    button(page, "Copy as JSON").click()
    expect(page.locator("#copy-json + [role=status]")).to_contain_text("refused")


def test_the_command_gives_the_value_and_is_corrected(page):
    page.fill("#text", "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n")
    tell(page, "command", "python train.py --batch-size 64")
    expect(page.locator("#report")).to_contain_text("python train.py --batch-size 16")


def test_dropped_files_are_one_job_and_may_be_compressed(page):
    files = {"job.out": list(b"max_replay_size=30000000\n"), "job.err.gz": list(gzip.compress(BRAX.encode()))}
    make = """files => {
        const transfer = new DataTransfer();
        for (const [name, bytes] of Object.entries(files)) transfer.items.add(new File([Uint8Array.from(bytes)], name));
        return transfer;
    }"""
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(make, files)})
    expect(page.locator("#log summary")).to_have_text(list(files))
    expect(page.locator("#report")).to_contain_text("replay-buffer")
    page.set_viewport_size(PHONE)
    assert fits(page)


def test_a_snapshot_gets_its_cause_a_timeline_and_a_map(page, site):
    loaded = len(site[1])
    choose(page, "leak.pickle.gz", (CORPUS.parent / "snapshots/leak.pickle.gz").read_bytes())
    expect(page.locator("#report")).to_contain_text("memory-growth")
    expect(page.get_by_role("img", name="Live memory by line")).to_be_visible()
    expect(page.locator(".map rect").first).to_be_visible()
    expect(page.locator("#log")).to_be_hidden()
    page.set_viewport_size(PHONE)
    assert fits(page)
    assert len(site[1]) == loaded


def test_a_hostile_log_stays_text(page, site):
    loaded = len(site[1])
    choose(page, f"{PAYLOAD}.log", HOSTILE.encode())
    for part in ("#report", "#log"):
        expect(page.locator(part)).to_contain_text(PAYLOAD)
    assert (page.locator("main img, main script").count(), site[1][loaded:]) == (0, [])


@pytest.mark.parametrize(("content", "message"), [(b"", "is empty"), (b"\x89PNG\r\n", "is a binary file")])
def test_a_file_that_is_no_log_gets_a_message_in_place_of_the_last_report(page, content, message):
    choose(page, "job.log", BRAX.encode())
    expect(page.locator("#result")).to_be_visible()
    choose(page, "other", content)
    expect(page.locator("#status")).to_contain_text(f"other {message}")
    expect(page.locator("#result")).to_be_hidden()


def test_the_page_goes_on_drawing_while_it_reads_100_mb(page, tmp_path):
    steps = "".join(f"step {step} loss 0.{step}\n" for step in range(45_000))
    (tmp_path / "long.log").write_text(steps * 100 + BRAX)
    page.evaluate("""() => {
        window.framesWhileReading = 0;
        (function count() {
            window.framesWhileReading += document.getElementById("status").textContent.startsWith("Reading");
            requestAnimationFrame(count);
        })();
    }""")
    page.set_input_files("#files", tmp_path / "long.log")
    expect(page.locator("#report")).to_contain_text("replay-buffer", timeout=120_000)
    assert page.evaluate("window.framesWhileReading") > 1
    assert page.locator(".line").count() <= 2000


def test_an_answer_in_a_field_settles_the_question(page):
    page.fill("#text", "RuntimeError: probability tensor contains either `inf`, `nan` or element < 0")
    expect(page.locator("#report")).to_contain_text("If it runs in fp16")
    tell(page, "tried", "bf16")
    tell(page, "work", "inference")
    expect(page.locator("#report .context").first).to_contain_text("sampling-parameters")
    tell(page, "program", "confyui")
    expect(page.locator("#status")).to_contain_text("the nearest is comfyui")


def test_a_job_that_has_not_run_gets_the_commands_answer_and_a_log_replaces_it(page, oomdoc, tmp_path):
    tell(page, "model", "Qwen/Qwen3-8B")
    tell(page, "work", "serving")
    page.get_by_role("button", name="Will it fit?").click()
    expect(page.locator("#report")).to_contain_text("Which card")
    page.fill("#card-size", "H100")
    expect(page.locator("#report")).to_contain_text("It fits")
    options = ("--model=Qwen/Qwen3-8B", "--work=serving", "--device=H100", "--format=json")
    assert copied(page, "Copy as JSON") == oomdoc(tmp_path, "fit", *options)
    page.fill("#text", BRAX)
    expect(page.locator("#report")).to_contain_text("Replay buffer")
    expect(page.locator("#card-size")).to_have_value("")
