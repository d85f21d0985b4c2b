//! Why it cannot be told whether a job fits, and what would tell.

use itertools::Itertools;

use crate::budget::Size;
use crate::catalog::Family;
use crate::facts::Lever;
use crate::facts::{Bytes, Param, grouped};
use crate::job::{Doubt, Gap, Incident, Need};
use crate::report::Verdict;

const CHECKPOINT: &str = "pass the folder or the file of its checkpoint with --model";

pub fn why(it: &Incident<'_>, gap: Gap) -> String {
    let names = it.config.all(Param::ModelName).map(|claim| claim.value.to_string()).unique().take(3).collect_vec();
    match gap {
        Gap::Model => match &names[..] {
            [] if let Some(script) = unread_script(it) => {
                format!("{script} was not found: pass its folder with --project, or name the model with --model")
            }
            [] => "the model is not known: name it with --model".into(),
            [name] => format!("the model {name} is not in the catalog, and no file here tells its size: {CHECKPOINT}"),
            _ if it.job.facts.named_model.is_some() => format!("the model {} is not known: {CHECKPOINT}", names[0]),
            _ => format!("it is not known which model the job runs, of {}: name it with --model", names.join(", ")),
        },
        Gap::Work => "it is not known what the job does: pass --work training, inference or serving".into(),
        Gap::Device => "no GPU is known: name one with --device, such as 4090, or pass --device-memory".into(),
        Gap::Devices => "the model is sharded, and it is not known over how many GPUs: pass --devices".into(),
        Gap::Spread => "the model is spread or offloaded in a way that is not known: pass --set zero_stage=N or --set tensor_parallel=N".into(),
        Gap::Server => "this server's layout is not known: pass --program vllm, sglang, llama.cpp or ollama".into(),
        Gap::Context => "the context's length is not known: pass --set context_length=N".into(),
        Gap::Runtime => "only the needs of PyTorch jobs and of servers are known; if it is one, name its program with --program".into(),
        Gap::Activations => "only a language model's needs in a server are known: pass --work inference".into(),
    }
}

/// For a job whose state fits, and whose activations are not known.
pub fn sizes(it: &Incident<'_>, need: &Need, room: Bytes) -> String {
    let (model, state) = (&need.known.model, need.budget().total());
    let start = format!("before any input it takes {state} of {room}");
    let takes_tokens = model.layers > 0.0 && !matches!(model.family, Family::Speech | Family::Diffusion);
    if !need.has_length && !takes_tokens {
        return format!(
            "{start}, and what an input adds is not known for this model: measure it with `oomdoc run --inspect`"
        );
    }
    if need.has_length {
        let sized = Need { has_batch: true, ..need.clone() };
        let most = sized.largest(Size::Batch, &sized.end(true), room);
        let fits =
            most.map_or("not even one sample fits".into(), |most| format!("the most that fits is {}", grouped(most)));
        return format!("the batch is not known, and {fits}: pass --set batch_size=N");
    }
    let (what, batch) =
        if need.has_batch { ("length is", "") } else { ("batch and the length are", "--set batch_size=N ") };
    let whose = if it.infers() { "prompt's " } else { "" };
    format!("{start}, but the {whose}{what} not known: pass {batch}--set sequence_length=N")
}

/// For a job that fits at one end of its range, and not at the other.
pub fn range(need: &Need, room: Bytes) -> String {
    let (likely, most) = (need.budget().total(), need.budget_for(&need.end(true)).total());
    let ways = need.doubts.iter().filter(|doubt| doubt.takes_more()).map(|doubt| match doubt {
        Doubt::TokenHead => "--set model_head=classes or --set model_head=tokens",
        _ => "--set dtype=bf16 or --set dtype=fp32",
    });
    format!(
        "it takes from {likely} to {most} of {room}, by settings that are not known: pass {}",
        ways.unique().join(", and ")
    )
}

/// For a job with a setting that no budget counts, and that could turn the verdict.
pub fn uncounted(it: &Incident<'_>, need: &Need, verdict: Verdict, room: Bytes) -> Option<String> {
    let generates = it.trains() && (it.config.generates_to_train() || it.setting(Lever::Generations).is_some());
    let what = match verdict {
        Verdict::TooLarge => format!("what {} saves", it.config.uncounted_saving()?),
        _ if generates => "the generation between its steps".to_owned(),
        _ => format!("what {} takes", it.config.uncounted_cost()?),
    };
    let total = need.least_for(&need.setup).total();
    Some(format!("it needs {total} of {room}, not counting {what}, which only a run can show"))
}

/// What the budget does not count, in a job that is likely to have it.
pub fn left_out(it: &Incident<'_>, need: &Need) -> Vec<String> {
    let (setup, model) = (need.setup, &need.known.model);
    let others = it.ledger.others.map(|others| others.low).filter(|held| *held >= Bytes::mib(100));
    let notices = [
        crate::assemble::budget::kernels_note(need),
        others.map(|held| format!("Other processes hold {held} of this GPU now, and that is taken off.")),
        (model.family == Family::VisionLanguage && setup.server().is_none()).then(|| {
            "Count each image's tokens in the length. The vision tower's own activations are left out.".to_owned()
        }),
        (setup.quantised.is_some() && setup.server().is_some() && it.job.checkpoint.is_none()).then(|| {
            "A name does not tell which layers were left unquantised. Pass the checkpoint with --model to have it read."
                .to_owned()
        }),
    ];
    notices.into_iter().flatten().collect()
}

fn unread_script<'a>(it: &Incident<'a>) -> Option<&'a str> {
    let command = it.job.command_at(it.span).filter(|_| it.job.facts.files.is_empty())?;
    command.script().or(command.launchers().next())
}
