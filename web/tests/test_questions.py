"""A question is a control, and nothing names an option or a subcommand of oomdoc's."""

import json
import re

import pytest
from playwright.sync_api import expect
from using import BARE, CORPUS, RESNET, answer, button, copied, paste, tell

# A worker like the page's own. Each reply gets oomdoc's own words, and the first answer that each control offers.
START_A_WORKER = """() => {
    const worker = new Worker("worker.js", { type: "module" });
    window.ask = async (log, fields) => {
        worker.postMessage({ files: log === null ? [] : [new File([log], "log")], fields });
        const view = await new Promise((done) => (worker.onmessage = ({ data }) => "bytesRead" in data || done(data)));
        const report = new DOMParser().parseFromString(view.report ?? "", "text/html").body;
        report.querySelectorAll("figure pre, section > pre").forEach((quote) => quote.remove());
        const controls = [...report.querySelectorAll("form")].map((form) => {
            const { field, setting } = form.dataset;
            const example = form.querySelector("input")?.placeholder.split(" or ")[0];
            const typed = setting ? `${setting}=${example || 1024}` : example;
            return [field, form.querySelector("button").value || typed];
        });
        report.querySelectorAll("*").forEach((part) => part.append(" "));
        const markdown = view.markdown?.replace(/```text\\n[^`]*(Evidence|log:)[^]*?\\n```/g, "") ?? "";
        return { words: `${view.problem ?? ""} ${report.textContent} ${markdown}`, controls, ...view, log: "" };
    };
}"""
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")


@pytest.fixture
def ask(page, oomdoc, tmp_path):
    """The reply to a log and fields. It fails if that names a flag of oomdoc's that is not also the job's."""
    helps = [oomdoc(tmp_path, *command, "--help") for command in ([], ["fit"], ["run"])]
    own = set(re.findall(r"^ {2}(?:-\w, | {4})(--[\w-]+)", "".join(helps), re.MULTILINE))
    assert {"--set", "--device-memory", "--inspect", "--devices"} <= own
    page.evaluate(START_A_WORKER)

    def ask(log, fields):
        reply = page.evaluate("([log, fields]) => ask(log, fields)", [log, fields])
        findings = json.loads(reply.get("json") or "{}").get("findings", [])
        fixes = [fix["apply"] for finding in findings for fix in finding["fixes"]]
        jobs = set(FLAG.findall(" ".join([log or "", fields.get("command", ""), *fixes])))
        assert set(FLAG.findall(reply["words"])) & own <= jobs - {"--set"}, reply["words"]
        assert not re.search(r"`oomdoc|oomdoc (run|fit|compare|explain)|load_ext", reply["words"]), reply["words"]
        return reply

    return ask


@pytest.mark.parametrize("folder", sorted(path.name for path in CORPUS.iterdir() if path.is_dir()))
def test_no_report_on_the_corpus_names_a_flag_and_each_control_takes_its_answer(ask, page, folder):
    fields = page.eval_on_selector_all("#fields [id]", "fields => fields.map(field => field.id)")
    logs = sorted((CORPUS / folder).glob("*.log"))
    assert logs
    for path in logs:
        log = path.read_bytes().decode(errors="replace")
        reply = ask(log, {})
        assert reply["conflicts"] == [], path
        asked = [finding for finding in json.loads(reply["json"])["findings"] if finding["question"]]
        assert len(reply["controls"]) >= len(asked), path
        for field, value in reply["controls"]:
            assert field in fields, path
            answered = ask(log, {field: value})
            assert "problem" not in answered, path
            assert [field, value] not in answered["controls"], path


QWEN = {"model": "Qwen/Qwen3-8B", "card-size": "H100"}
SERVED = {**QWEN, "work": "serving"}
TRAINED = {"model": "Qwen/Qwen3-0.6B", "card-size": "H100", "work": "training"}
BERT = {**TRAINED, "model": "bert-base-uncased", "card-size": "16GB", "settings": "batch_size=40 sequence_length=512"}


@pytest.mark.parametrize(
    ("fields", "said", "asked"),
    [
        ({}, "the model is not known", ["model"]),
        ({**SERVED, "model": "nobody/nothing"}, "reads no checkpoint", ["model"]),
        ({"card-size": "H100", "command": "python train.py"}, "train.py cannot be read here", ["model"]),
        (QWEN, "what the job does", ["work"]),
        ({**SERVED, "card-size": ""}, "no GPU is known", ["card-size"]),
        ({**SERVED, "program": "tgi"}, "layout is not known", ["program"]),
        ({**SERVED, "settings": "tensor_parallel=3"}, "cannot share", ["settings"]),
        ({**SERVED, "settings": "tensor_parallel=4", "devices": "2"}, "the count of cards is 2", ["devices"]),
        ({**SERVED, "settings": "quantization=awq"}, "left unquantised", []),
        (TRAINED, "the batch and the length are not known", ["settings", "settings"]),
        ({**TRAINED, "settings": "sequence_length=512"}, "the batch is not known", ["settings"]),
        ({**TRAINED, "settings": "zero_stage=3"}, "over how many GPUs", ["devices"]),
        ({**TRAINED, "command": "deepspeed a.py --deepspeed x.json"}, "spread or offloaded", ["settings", "settings"]),
        ({**TRAINED, "model": "whisper-large-v3"}, "only a run can show", []),
        ({**SERVED, "model": "resnet50"}, "choose inference", ["work"]),
        (BERT, "by settings that are not known", ["settings"]),
        ({**TRAINED, "program": "jax"}, "only the needs of PyTorch jobs", ["program"]),
        ({**TRAINED, "settings": "batch_size=0"}, "takes a count from 1", []),
    ],
)
def test_will_it_fit_asks_for_what_it_lacks(ask, fields, said, asked):
    reply = ask(None, fields)
    assert said in reply["words"]
    assert [field for field, _ in reply["controls"]] == asked


@pytest.mark.parametrize(
    "field", ["card-size", "host-memory", "settings", "program", "devices", "step", "exit-code", "tried"]
)
@pytest.mark.parametrize("log", [BARE, None])
def test_what_is_wrong_with_a_field_names_no_flag(ask, log, field):
    assert ask(log, {field: "rtx9?!"})["problem"]


def test_an_exit_status_is_quoted_under_no_flags_name(ask):
    assert "(the job)" in ask("step 1 loss 2.0\n", {"exit-code": "137"})["words"]


def test_a_button_answers_and_the_answer_can_be_taken_back(page):
    paste(page, BARE)
    question = page.get_by_role("group", name="What was the job doing?")
    assert "What was the job doing?\n" in copied(page, "Markdown")
    question.get_by_role("button", name="training").click()
    expect(question).to_be_hidden()
    expect(page.locator("#work")).to_have_value("training")
    expect(page.locator("#report h2")).to_be_in_viewport()
    button(page, "Take back Work: training").click()
    expect(question).to_be_visible()


def test_a_field_answers_and_a_wrong_answer_leaves_the_report(page):
    tell(page, "settings", "lr=0.1")
    paste(page, RESNET.split("\n", 1)[1])
    answer(page, "What is batch_size?", "many")
    expect(page.locator(".ask [role=alert]")).to_contain_text("takes a number")
    expect(page.locator("#settings")).to_have_value("lr=0.1")
    answer(page, "What is batch_size?", "64")
    expect(page.locator("#report")).to_contain_text("batch_size: 64 → 16")
    expect(page.locator("#settings")).to_have_value("lr=0.1 batch_size=64")


def test_a_planned_job_is_told_by_answers_alone(page):
    button(page, "Will it fit?").click()
    answer(page, "Which model?", "Qwen/Qwen3-8B")
    button(page, "serving").click()
    expect(page.locator("#copies")).to_be_hidden()
    answer(page, "Which card", "H100")
    expect(page.locator("#report")).to_contain_text("It fits")
