use super::Rule;
use super::common::is_dominant;
use super::verdict::{Aim, Verdict, Weight};
use crate::catalog::Lever;
use crate::facts::{Activity, Space, Trouble};
use crate::incident::Incident;
use crate::report::{Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::LibraryWorkspace,
    page: include_str!("library_workspace.md"),
    settle: "Rerun with the library's algorithm search off (torch.backends.cudnn.benchmark = False, or XLA_FLAGS=--xla_gpu_autotune_level=0): if the request goes away, it was a workspace.",
    resembles: &[Cause::BatchSize, Cause::GiantTensor],
    weigh,
};

/// No array's size is this many times the card; it is an error in a size query.
const ABSURD_SHARE: f64 = 1000.0;

fn weigh<'a>(incident: &Incident<'a>) -> Option<Verdict<'a>> {
    let shortage = incident.shortage().filter(|shortage| shortage.space == Space::Device)?;
    let planning = incident.doing(Activity::Planning);
    let convolution = incident.doing(Activity::Convolution);
    let is_absurd =
        shortage.trouble == Trouble::AbsurdSize || incident.request_share().is_some_and(|share| share >= ABSURD_SHARE);
    let is_mostly_empty = incident.live_share().is_some_and(|share| share < 0.25);
    let weight = match () {
        () if shortage.trouble == Trouble::Workspace && incident.requested().is_some() => Weight::Settled,
        () if shortage.trouble == Trouble::Workspace && incident.doing(Activity::Training).is_none() => Weight::Strong,
        () if shortage.trouble == Trouble::Workspace => Weight::Likely,
        // An autotuner allocates the operands too, and its message does not say which request failed.
        () if planning.is_some_and(|planning| planning.is_announced) && is_dominant(incident) => Weight::Strong,
        () if planning.is_some() && is_dominant(incident) => Weight::Settled,
        () if is_absurd && convolution.is_some() => Weight::Strong,
        () if convolution.is_some() && is_dominant(incident) && dwarfs_operands(incident) => Weight::Strong,
        () if planning.is_some() && incident.requested().is_none() => Weight::Likely,
        () if is_absurd
            || planning.is_some()
            || (convolution.is_some() && is_dominant(incident) && is_mostly_empty) =>
        {
            Weight::Possible
        }
        () => return None,
    };
    let size = incident.requested().map(|request| format!(" of {request}")).unwrap_or_default();
    Some(
        Verdict::new(weight, format!("A library's workspace{size} is the request that fails"))
            .clue(planning.or(convolution).map(|doing| doing.span), "the library chooses an algorithm here")
            .when(is_absurd, |verdict| {
                verdict.act(
                    "Use another version of the library",
                    "# no real array has this size: the size query is at fault",
                    Effect::None,
                )
            })
            .switch(&[Lever::Workspace, Lever::Chunking])
            .aim(Lever::BatchSize, Aim::Scale(0.25, "a workspace grows with the batch")),
    )
}

/// A convolution's output is seldom twenty times its input, and its input is among the live arrays.
fn dwarfs_operands(incident: &Incident<'_>) -> bool {
    const FAR_BEYOND_ANY_OUTPUT: f64 = 50.0;
    let live = incident.shortage().and_then(|shortage| shortage.figures.allocated);
    incident.requested().zip(live).is_some_and(|(request, live)| request > live.bytes.times(FAR_BEYOND_ANY_OUTPUT))
}
