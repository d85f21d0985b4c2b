//! The report's advice for a reader who has no command line: where it names an option, the page asks instead.

use super::controls::Controls;
use crate::report::{Finding, Question, Report};
use crate::rules::RULES;

/// A question, the option that takes its answer, and its answers. A lone one is only an example.
type Ask = (&'static str, &'static str, &'static [&'static str]);

const CARD: Ask = ("Which card, or how much memory?", "--device-memory", &["4090 or 24 GB"]);
const CARDS: Ask = ("How many cards?", "--devices", &["4"]);
const RAM: Ask = ("How much RAM could the job use?", "--host-memory", &["64 GB"]);
const STATUS: Ask = ("What was its exit status?", "--exit-code", &["137"]);
const MODEL: Ask = ("Which model?", "--model", &["Qwen/Qwen3-8B"]);
const WORK: Ask = ("What does the job do?", "--work", &["training", "inference", "serving"]);
const SERVER: Ask = ("Which server?", "--program", &["vllm", "sglang", "llama.cpp", "ollama"]);
const PROGRAM: Ask = ("If it is one, which program?", "--program", &["transformers"]);
const PRECISION: Ask = ("In which precision?", "--set", &["dtype=fp16", "dtype=bf16", "dtype=fp32"]);
const HEAD: Ask = ("What does the model predict?", "--set", &["model_head=classes", "model_head=tokens"]);
const TARGETS: Ask = ("Which layers have adapters?", "--set", &["lora_targets=all or q_proj,v_proj"]);
const BUFFER: Ask = ("How many rows does the buffer have?", "--set", &["buffer_size=1000000"]);
const BATCH: Ask = ("What is the batch size?", "--set", &["batch_size=32"]);
const LENGTH: Ask = ("How many tokens are in the longest input?", "--set", &["sequence_length=4096"]);
const CONTEXT: Ask = ("How many tokens does the context hold?", "--set", &["context_length=8192"]);
const STAGE: Ask = ("Which ZeRO stage?", "--set", &["zero_stage=1", "zero_stage=2", "zero_stage=3"]);
const SPLIT: Ask = ("Over how many cards is each layer split?", "--set", &["tensor_parallel=2"]);

/// The command's words, the page's, and what the page then asks. They are replaced in this order.
const PHRASES: &[(&str, &str, &[Ask])] = &[
    ("--device-memory would", "the card's size would", &[CARD]),
    ("--host-memory would", "the RAM's size would", &[RAM]),
    (", which --set takes", "", &[]),
    (" `oomdoc run` records that.", "", &[]),
    (", under `oomdoc run`", "", &[]),
    (", pass its status with --exit-code, or rerun it under `oomdoc run`", ", or give its exit status", &[STATUS]),
    (" `--set dtype=float16` tells oomdoc the precision.", "", &[PRECISION]),
    (
        "Pass the buffer's capacity and the memory, as in `--set buffer_size=1000000 --host-memory 32G`,",
        "Give the buffer's capacity and the memory,",
        &[BUFFER, RAM],
    ),
    (", and pass its output with `--context`", "", &[]),
    ("give both logs to `oomdoc compare`", "compare the two", &[]),
    // The rest are of a planned job.
    (" Pass the checkpoint with --model to have it read.", "", &[]),
    (
        " was not found: pass its folder with --project, or name the model with --model",
        " cannot be read here",
        &[MODEL],
    ),
    (", and no file here tells its size", "", &[]),
    (": pass the folder or the file of its checkpoint with --model", ", and this page reads no checkpoint", &[MODEL]),
    (": name it with --model", "", &[MODEL]),
    (": pass --work training, inference or serving", "", &[WORK]),
    (": pass --work inference", ": choose inference", &[WORK]),
    (": name one with --device, such as 4090, or pass --device-memory", "", &[CARD]),
    (": pass --devices", "", &[CARDS]),
    ("--devices is", "the count of cards is", &[CARDS]),
    (": pass --program vllm, sglang, llama.cpp or ollama", "", &[SERVER]),
    ("; if it is one, name its program with --program", "", &[PROGRAM]),
    ("measure it with `oomdoc run --inspect`", "only a run can show it", &[]),
    // Two settings can be asked for at once, so each is taken out alone, and then the words before them.
    (": pass --set", " --set", &[]),
    (", and --set", " --set", &[]),
    (" --set zero_stage=N or", "", &[STAGE]),
    (" --set tensor_parallel=N", "", &[SPLIT]),
    (" --set context_length=N", "", &[CONTEXT]),
    (" --set batch_size=N", "", &[BATCH]),
    (" --set sequence_length=N", "", &[LENGTH]),
    (" --set model_head=classes or --set model_head=tokens", "", &[HEAD]),
    (" --set dtype=bf16 or --set dtype=fp32", "", &[PRECISION]),
];

/// Rewords what oomdoc itself says. What is quoted from the log stays as it is.
pub fn report(report: &mut Report) -> Controls {
    let mut controls = Controls::default();
    report.findings.iter_mut().for_each(|own| finding(own, &mut controls));
    report.notices.iter_mut().chain(&mut report.next_step).for_each(|text| sentence(text, &mut controls));
    controls.drop_answered(report);
    // A range is open whatever precision the log shows, as it may not be that of the weights.
    let budgets =
        report.findings.iter().filter_map(|own| own.budget.as_ref()).chain(report.fit.iter().map(|fit| &fit.budget));
    for range in budgets.filter_map(|budget| budget.range.as_ref()) {
        range.settings.iter().for_each(|name| controls.add(&range.in_words(), setting(name)));
    }
    controls
}

fn finding(finding: &mut Finding, controls: &mut Controls) {
    // The probe needs oomdoc installed, and every rule knows a way without it.
    if let Some(step) = finding.next_step.as_mut().filter(|step| step.contains("the job then records"))
        && let Some(rule) = RULES.iter().find(|rule| rule.cause == finding.cause)
    {
        rule.settle.clone_into(step);
    }
    for item in finding.evidence.iter_mut().filter(|item| item.source == "(--exit-code)") {
        "(the job)".clone_into(&mut item.source);
    }
    let of_fixes = finding
        .fixes
        .iter_mut()
        .flat_map(|fix| fix.notes.iter_mut().chain(&mut fix.arithmetic).chain([&mut fix.apply]));
    of_fixes.chain(&mut finding.notes).chain(&mut finding.next_step).for_each(|text| sentence(text, controls));
}

pub fn sentence(text: &mut String, controls: &mut Controls) {
    let mut questions = Vec::new();
    if let Some((start, rest)) = text.split_once("pass the present one: --set ") {
        let name = rest.trim_end_matches("=N");
        questions.push(setting(name));
        *text = format!("{start}give the present {name}.");
    }
    for (commands, pages, asks) in PHRASES {
        if text.contains(commands) {
            *text = text.replace(commands, pages);
            questions.extend(asks.iter().map(question));
        }
    }
    questions.into_iter().for_each(|question| controls.add(text, question));
}

fn question(&(text, option, answers): &Ask) -> Question {
    let mut answers: Vec<String> = answers.iter().map(|&answer| answer.to_owned()).collect();
    let example = if answers.len() == 1 { answers.pop() } else { None };
    Question { text: text.into(), option: option.into(), answers, example }
}

fn setting(name: &str) -> Question {
    match name {
        "dtype" => question(&PRECISION),
        "model_head" => question(&HEAD),
        "lora_targets" => question(&TARGETS),
        _ => Question {
            text: format!("What is {name}?"),
            option: "--set".into(),
            answers: Vec::new(),
            // A request for RAM means nothing without its unit.
            example: Some(format!("{name}={}", if matches!(name, "memory" | "mem") { "16G" } else { "" })),
        },
    }
}
