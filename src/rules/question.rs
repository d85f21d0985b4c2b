//! Chooses the one question whose answer would settle most, by weighing the causes again under each answer.

use itertools::Itertools;

use super::weighing::weigh;
use crate::config::Precision;
use crate::facts::{Bytes, Lever, Sign, Work, is_plain_name};
use crate::job::{Data, Incident, Supposed};
use crate::report::{Cause, Fix, Question};

/// A lead of this many points makes a cause e times as likely as another.
const POINTS_PER_NAT: f64 = 2.0;
/// A question that gains less, in nats, is not worth the asking.
const LEAST_GAIN: f64 = 0.01;

struct Candidate {
    question: Question,
    /// Answers that stand for all that could be given.
    answers: Vec<Vec<Supposed>>,
    /// The chance that the owner can answer it, without another run.
    ease: f64,
}

pub fn choose(it: &Incident<'_>, branches: &[Fix]) -> Question {
    let candidates = [work, command, batch, sample_size, step, model, capacity, precision, one_sample];
    let weighed = candidates.iter().filter_map(|candidate| candidate(it)).map(|own| (own.ease * gain(it, &own), own));
    let best = weighed.filter(|(gain, _)| *gain >= LEAST_GAIN).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or_else(|| outcome(branches), |(_, own)| own.question)
}

/// Where no fact would settle more, only a run can.
fn outcome(branches: &[Fix]) -> Question {
    let changes = branches.iter().filter_map(|fix| fix.changes.first());
    let names = changes.map(|change| change.parameter.trim_start_matches('-')).filter(|name| is_plain_name(name));
    match names.unique().collect_vec() {
        none if none.is_empty() => {
            free("Only a run can tell more. Was another change of no help?", "--tried", "NAME=VALUE")
        }
        one if one.len() == 1 => choice("Only a run can tell more. Did this change not help?", "--tried", one),
        names => choice("Only a run can tell more. Which change did not help?", "--tried", names),
    }
}

/// How much the answer tells of the cause: the doubt before it, less the mean doubt after.
fn gain(it: &Incident<'_>, candidate: &Candidate) -> f64 {
    let count = candidate.answers.len() as f64;
    let after = candidate.answers.iter().map(|answer| chances(&it.supposing(answer))).collect_vec();
    let by_cause =
        after.iter().flatten().sorted_by_cached_key(|(cause, _)| cause.to_string()).chunk_by(|(cause, _)| cause);
    let before = doubt(by_cause.into_iter().map(|(_, own)| own.map(|(_, chance)| chance).sum::<f64>() / count));
    before - after.iter().map(|own| doubt(own.iter().map(|(_, chance)| *chance))).sum::<f64>() / count
}

fn chances(it: &Incident<'_>) -> Vec<(Cause, f64)> {
    let open = weigh(it).into_iter().filter(|weighing| !weighing.is_excluded());
    let odds = open.map(|own| (own.rule.cause, (f64::from(own.score()) / POINTS_PER_NAT).exp())).collect_vec();
    let total: f64 = odds.iter().map(|(_, odds)| odds).sum();
    odds.into_iter().map(|(cause, odds)| (cause, odds / total)).collect()
}

fn doubt(chances: impl Iterator<Item = f64>) -> f64 {
    chances.map(|chance| -chance * chance.ln()).sum()
}

fn free(text: &str, option: &str, example: &str) -> Question {
    Question { text: text.into(), option: option.into(), answers: Vec::new(), example: Some(example.into()) }
}

fn choice(text: &str, option: &str, answers: impl IntoIterator<Item = impl ToString>) -> Question {
    let answers = answers.into_iter().map(|answer| answer.to_string()).collect();
    Question { text: text.into(), option: option.into(), answers, example: None }
}

fn candidate(question: Question, answers: impl IntoIterator<Item = Supposed>, ease: f64) -> Candidate {
    Candidate { question, answers: answers.into_iter().map(|answer| vec![answer]).collect(), ease }
}

fn work(it: &Incident<'_>) -> Option<Candidate> {
    let question = choice("What was the job doing?", "--work", Work::ALL);
    it.work().is_none().then(|| candidate(question, Work::ALL.map(Supposed::Work), 1.0))
}

/// A command shows the work and, as often as not, the batch.
fn command(it: &Incident<'_>) -> Option<Candidate> {
    if it.job.command_at(it.span).is_some() || it.work().is_some() || it.kind.application.is_some() {
        return None;
    }
    let train = |batch| vec![Supposed::Work(Work::Training), Supposed::Count(Lever::BatchSize, batch)];
    let answers = vec![train(1), train(32), vec![Supposed::Work(Work::Inference)]];
    Some(Candidate {
        question: free("What was the command?", "--command", "python train.py --batch-size 32"),
        answers,
        ease: 0.5,
    })
}

fn batch(it: &Incident<'_>) -> Option<Candidate> {
    let is_open = it.has_batch() && it.batch().is_none() && it.work() != Some(Work::Serving);
    let answers = [1, 4, 32, 256].map(|count| Supposed::Count(Lever::BatchSize, count));
    let example = as_it_is_set(it, Lever::BatchSize, "batch_size=32");
    is_open.then(|| candidate(free("What was the batch size?", "--set", &example), answers, 0.9))
}

/// A program with several settings of one kind knows each only by its full name.
fn as_it_is_set(it: &Incident<'_>, lever: Lever, example: &str) -> String {
    let knob = it.setting(lever).and_then(|setting| setting.knob).filter(|(_, knob)| knob.qualified);
    match knob.zip(example.split_once('=')) {
        Some(((_, knob), (_, value))) => format!("{}={value}", knob.name.trim_start_matches('-')),
        None => example.to_owned(),
    }
}

fn sample_size(it: &Incident<'_>) -> Option<Candidate> {
    let (text, example, lever, sizes) = match it.data()? {
        Data::Text => (
            "How many tokens are in the longest input?",
            "sequence_length=4096",
            Lever::SequenceLength,
            [256, 2048, 32_768],
        ),
        Data::Images => ("How long is an image's longer side?", "resolution=1024", Lever::Resolution, [224, 768, 4096]),
        Data::Video => ("How many frames are made at once?", "num_frames=81", Lever::Frames, [8, 49, 241]),
        Data::Audio | Data::Graphs => return None,
    };
    let answers = sizes.map(|size| Supposed::Count(lever, size));
    it.count(lever).is_none().then(|| candidate(free(text, "--set", &as_it_is_set(it, lever, example)), answers, 0.9))
}

fn step(it: &Incident<'_>) -> Option<Candidate> {
    let question = free("At which step did it fail? The first is 0.", "--step", "1200");
    (it.step().is_none() && it.trains()).then(|| candidate(question, [0, 0, 50, 5000].map(Supposed::Step), 0.9))
}

fn model(it: &Incident<'_>) -> Option<Candidate> {
    const BYTES_OF_A_WEIGHT: f64 = 2.0;
    let is_open = it.model.is_none() && it.job.facts.named_model.is_none() && !it.shows(Sign::Reinforcement);
    let capacity = it.capacity().filter(|_| is_open && it.work().is_some_and(|work| work != Work::Arrays))?;
    let answers =
        [0.02, 0.3, 1.2].map(|share| Supposed::Parameters(capacity.times(share).0 as f64 / BYTES_OF_A_WEIGHT));
    // Only language models are known by their size; others must be in the catalog.
    let ease = if it.data() == Some(Data::Text) { 0.9 } else { 0.4 };
    Some(candidate(free("Which model was it?", "--model", "Qwen/Qwen3-8B"), answers, ease))
}

fn capacity(it: &Incident<'_>) -> Option<Candidate> {
    let (question, sizes) = match it.is_on_host() {
        true => (free("How much RAM could the job use?", "--host-memory", "64GiB"), [16, 64, 256]),
        false => (free("How much memory does the card have?", "--device-memory", "24GiB"), [8, 24, 80]),
    };
    let answers = sizes.map(|gib| Supposed::Capacity(Bytes::gib(gib)));
    (it.capacity().is_none() && it.requested().is_some()).then(|| candidate(question, answers, 1.0))
}

fn precision(it: &Incident<'_>) -> Option<Candidate> {
    let question = choice("In which precision did it run?", "--set", ["dtype=fp16", "dtype=bf16", "dtype=fp32"]);
    let answers = [Precision::Fp16, Precision::Bf16, Precision::Fp32].map(Supposed::Precision);
    // A policy is nearly always in fp32, so that answer is no news.
    let ease = if it.has_small_policy() { 0.2 } else { 1.0 };
    (it.bad_value().is_some() && it.precision().is_none()).then(|| candidate(question, answers, ease))
}

fn one_sample(it: &Incident<'_>) -> Option<Candidate> {
    let is_open = it.batch().is_some_and(|batch| batch.value > 1) && !it.has_tried_one_sample();
    let question = choice("Does it fail with a batch of 1 too?", "--tried", ["batch_size=1"]);
    let answers = vec![vec![Supposed::Tried(Lever::BatchSize, 1)], Vec::new()];
    is_open.then_some(Candidate { question, answers, ease: 0.5 })
}
