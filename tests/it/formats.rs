//! Each format is accepted by a real parser, and text from a log stays text in it.

use std::path::Path;
use std::sync::LazyLock;

use oomdoc::report::{Outcome, Report};
use pulldown_cmark::{Event, Options, Parser, Tag};
use scraper::{Html, Selector};
use serde_json::Value;

use crate::strict::Edit;
use crate::support::{FORMATS, FULL_CARD, Folder, Output, case_path, crash, files, piped};

const SECRET: &str = "s3cr3tvalue0123456789";
const HOSTILE: &str = "::error::x ##[error]x ##vso[task.complete] <script>alert(1)</script> <img src=//e.test/x> \
    [a](http://e.test) @someone #12 ``` ]]> \u{1b}]0;title\u{7} \u{1b}[2J \u{1} \u{202e} %0A::warning::x";

static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
    jsonschema::validator_for(&serde_json::from_str(&piped("", &["schema"]).stdout).unwrap()).unwrap()
});

/// Runs oomdoc once, and has it write every format to a file of that name.
fn render_all(folder: &Folder, args: &[&str]) {
    let outputs = FORMATS.map(|format| format!("--output={format}={format}"));
    let output = Output::of(folder.command(&[]).args(outputs).args(args));
    assert!(matches!(output.status, 0 | 1 | 3), "{}", output.stderr);
}

pub fn check_json(text: &str) {
    let report: Value = serde_json::from_str(text).unwrap();
    assert_eq!(SCHEMA.iter_errors(&report).next().map(|error| error.to_string()), None);
}

pub fn check_markdown(text: &str) {
    assert!(!text.trim().is_empty());
    let mut is_in_code = false;
    for event in Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(_) => is_in_code = false,
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                panic!("{event:?}")
            }
            Event::Text(text) => {
                assert!(is_in_code || !["@someone", "://", "#12"].iter().any(|live| text.contains(live)))
            }
            _ => {}
        }
    }
}

pub fn check_html(text: &str) {
    let page = Html::parse_document(text);
    assert!(page.errors.is_empty(), "{:?}", page.errors);
    let loads = Selector::parse("script, link, img, iframe, a, [src], [href]").unwrap();
    assert!(page.select(&loads).next().is_none() && !text.contains("url("));
}

fn check_github(text: &str, has_failed: bool) {
    assert!(!has_failed || text.contains("::error "), "{text}");
    for line in text.lines() {
        let (command, message) = line.strip_prefix("::").unwrap().split_once("::").unwrap();
        let (level, properties) = command.split_once(' ').unwrap();
        assert!(["error", "warning", "notice"].contains(&level) && message.replace("%0A", "\n").len() <= 3 * 4096);
        assert!(properties.split(',').all(|pair| ["file", "line", "title"].contains(&pair.split('=').next().unwrap())));
    }
}

fn check_gitlab(text: &str, has_failed: bool) {
    let items: Vec<Value> = serde_json::from_str(text).unwrap();
    assert!(!has_failed || items.iter().any(|item| item["severity"] == "critical"), "{text}");
    for item in items {
        assert!(["description", "check_name", "fingerprint"].iter().all(|field| item[field].is_string()));
        assert!(["info", "minor", "critical"].contains(&item["severity"].as_str().unwrap()));
        assert!(!Path::new(item["location"]["path"].as_str().unwrap()).has_root(), "{item}");
        assert!(item["location"]["lines"]["begin"].as_u64().unwrap() >= 1);
    }
}

fn check_junit(text: &str, has_failed: bool) {
    let document = roxmltree::Document::parse(text).unwrap();
    let has = |tag| document.descendants().any(|node| node.has_tag_name(tag));
    assert_eq!((has("testcase"), has("failure")), (true, has_failed));
}

fn check_all(folder: &Folder) {
    check_json(&folder.read("json"));
    check_markdown(&folder.read("markdown"));
    check_html(&folder.read("html"));
    let has_failed = serde_json::from_str::<Report>(&folder.read("json")).unwrap().outcome != Outcome::NoFailure;
    check_github(&folder.read("github"), has_failed);
    check_gitlab(&folder.read("gitlab"), has_failed);
    check_junit(&folder.read("junit"), has_failed);
}

/// No CI system or terminal would obey anything in it, and it gives no secret away.
pub fn check_inert(format: &str, text: &str) {
    let is_command = |line: &str| format != "github" && line.trim_start().starts_with("::");
    assert!(!text.lines().any(is_command) && !text.contains("##[") && !text.contains("##vso["), "{format}: {text}");
    assert!(!text.contains(|letter: char| letter != '\n' && letter.is_control() || letter == '\u{202e}'), "{format}");
    assert!(!text.contains(SECRET), "{format}: {text}");
}

#[test]
fn every_case_renders_in_every_format() {
    let folder = Folder::with(&[]);
    for log in files("fixtures/corpus", "log") {
        render_all(&folder, &[log.to_str().unwrap()]);
        check_all(&folder);
    }
}

#[test]
fn hostile_text_stays_text() {
    let typed = |name: &str| {
        let quoted = shlex::try_quote(name).unwrap();
        crash(&format!("$ HF_TOKEN={SECRET} python train.py --batch-size 64 --password {SECRET} --name {quoted}"))
    };
    let traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f";
    for (log, is_shown) in [
        (format!("{HOSTILE} api_key={SECRET} {FULL_CARD} {HOSTILE}"), true),
        // A command that holds a control character is withheld.
        (typed(HOSTILE), false),
        (typed(&HOSTILE.replace(|letter: char| !letter.is_ascii_graphic(), " ")), true),
        (crash("").edit("model.py", &format!("{HOSTILE}.py")), true),
        (format!("GPU 0: NVIDIA {}\n", HOSTILE.replace(')', "")), true),
        (format!("{traceback}\nKeyError: token={SECRET} {HOSTILE}"), true),
    ] {
        let folder = Folder::with(&[("job.log", &log)]);
        render_all(&folder, &["job.log"]);
        check_all(&folder);
        FORMATS.iter().for_each(|format| check_inert(format, &folder.read(format)));
        assert_eq!(folder.read("json").contains("::error::x"), is_shown, "{log}");
    }
}

#[cfg(unix)]
#[test]
fn a_hostile_file_name_stays_text() {
    let name = format!("a\n{}.log", HOSTILE.replace('/', ""));
    let folder = Folder::with(&[(&name, FULL_CARD)]);
    render_all(&folder, &[&name]);
    check_all(&folder);
    FORMATS.iter().for_each(|format| check_inert(format, &folder.read(format)));
    let refusal = folder.oomdoc(&[&format!("missing {name}")]).with_status(2).stderr;
    let table = |format| (format, folder.oomdoc(&["triage", &name, "--format", format]).with_status(1).stdout);
    for (format, text) in ["text", "markdown", "html", "json"].map(table).into_iter().chain([("error", refusal)]) {
        assert!(text.contains("alert"), "{format} does not show the name: {text}");
        check_inert(format, &text);
    }
}

#[test]
fn github_annotates_the_users_line_only_if_it_is_in_the_checkout() {
    let folder = Folder::with(&[("job.log", &crash(""))]);
    let annotate = || folder.oomdoc(&["job.log", "--format", "github"]).stdout;
    assert!(annotate().starts_with("::error title=oomdoc%3A batch-size::"));
    folder.write("project/model.py", "");
    assert!(annotate().starts_with("::error file=project/model.py,line=31,"));
}

#[test]
fn github_gets_a_step_summary_and_outputs() {
    let folder = Folder::with(&[("outputs", "earlier=1\n")]);
    let mut command = folder.command(&["--format", "github"]);
    command.arg(case_path("founding/brax-sac")).env("GITHUB_STEP_SUMMARY", "summary").env("GITHUB_OUTPUT", "outputs");
    command.assert().code(1);
    assert!(folder.read("summary").starts_with("### error: Replay buffer too large"));
    assert!(folder.read("outputs").starts_with("earlier=1\noutcome=diagnosed\ncause=replay-buffer\nconfidence=high\n"));
}

/// `fixtures/stored` holds what users of each released format have on disk. Those files are never regenerated.
#[test]
fn a_stored_report_opens_whole() {
    fn is_within(old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Object(old), _) => old.iter().all(|(key, value)| is_within(value, &new[key])),
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
            }
            _ => old == new,
        }
    }
    for path in files("fixtures/stored", "json") {
        let text = std::fs::read_to_string(&path).unwrap();
        check_json(&text);
        let report: Report = serde_json::from_str(&text).unwrap();
        assert!(is_within(&serde_json::from_str(&text).unwrap(), &serde_json::to_value(report).unwrap()), "{path:?}");
    }
}
