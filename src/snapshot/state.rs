//! What a diagnosis needs of a snapshot: the memory at the refusal or, with none, at the dump.

use itertools::Itertools;

use super::account;
use super::layout::Segment;
use super::pile::Pile;
use super::projection::Projection;
use super::records::{Event, Recording};
use super::replay::{Failure, Life};
use super::roles::{History, Role, Split};
use super::stacks::{Phase, RECOMPUTING, Stacks};
use crate::facts::{Activity, Bytes, Frame, Gaps, Holder, Inspection, Roles};

pub struct State {
    /// The number of its event in the trace, from 1.
    pub event: u64,
    pub allocated: Bytes,
    pub refused: Option<Refused>,
    /// `None` where the stacks do not tell.
    pub roles: Option<Roles>,
    /// The same in words, with what is only taken for weights set apart.
    pub parts: String,
    pub holders: Vec<Holder>,
    pub resident: Option<Bytes>,
    /// The figures that have no record of their own to quote.
    pub course: Inspection,
    pub configuration: Option<String>,
}

pub struct Refused {
    pub request: Bytes,
    pub device_free: Bytes,
    pub reserved: Bytes,
    pub is_survived: bool,
    /// The outermost first.
    pub frames: Vec<Frame>,
    pub gaps: Gaps,
}

impl State {
    /// `segments` are those at the refusal, where there is one.
    pub fn of(recording: &Recording, history: History<'_>, pile: Option<&Pile>, segments: &[Segment]) -> Self {
        let (replay, moment) = (history.replay, history.replay.judged_at());
        let split = history.split(moment, pile);
        let frames = replay.failure.map(|failure| frames(&recording.stacks, history, failure)).unwrap_or_default();
        let resident = history.resident(moment).map(|block| Bytes(block.size));
        let projection = Projection::of(history);
        let configuration = recording.configuration.clone().filter(|text| !text.is_empty());
        Self {
            event: moment.into(),
            allocated: Bytes(replay.totals[moment as usize]),
            roles: roles(history, &split, resident.unwrap_or_default()),
            resident,
            parts: split
                .0
                .iter()
                .map(|(role, bytes)| format!("{} {bytes}", role.to_string().replace('-', " ")))
                .join(", "),
            holders: holders(history, pile),
            course: course(history, &split, &frames, projection),
            refused: replay.failure.map(|failure| Refused {
                request: Bytes(failure.event.size),
                device_free: Bytes(failure.event.address),
                reserved: segments.iter().map(|segment| Bytes(segment.size())).sum(),
                is_survived: failure.is_survived,
                gaps: gaps(segments, &failure.event, projection.map(|own| own.peak)),
                frames,
            }),
            configuration: configuration.or(replay.device.is_expandable().then(|| "expandable_segments:True".into())),
        }
    }
}

/// The backward pass has no Python frames. The first thing that it allocates is asked for by its caller, which has.
fn frames(stacks: &Stacks, history: History<'_>, failure: Failure) -> Vec<Frame> {
    let backward = Frame { file: "torch/autograd".into(), function: "backward".into(), ..Frame::default() };
    let mut own = stacks.python_frames(failure.event.stack);
    if own.iter().any(|frame| frame.function == RECOMPUTING) {
        own.push(backward.clone());
    }
    let earlier =
        || history.replay.blocks.iter().rev().filter(|block| block.is_traced() && block.born < failure.moment);
    let last_with_frames = earlier().find(|block| history.site(block).path != 0);
    let Some(last) = last_with_frames.filter(|_| own.is_empty()) else { return own };
    if history.site(last).phase == Phase::Backward {
        return stacks.python_frames(last.stack);
    }
    let script = stacks.python_frames(last.stack).into_iter().take(1).map(|frame| Frame { line: None, ..frame });
    script.chain([backward]).collect()
}

fn gaps(segments: &[Segment], request: &Event, need: Option<Bytes>) -> Gaps {
    let sizes = || segments.iter().filter(|segment| segment.can_serve(request)).flat_map(Segment::gaps).map(Bytes);
    Gaps { count: sizes().count() as u64, bytes: sizes().sum(), largest: sizes().max().unwrap_or_default(), need }
}

fn roles(history: History<'_>, split: &Split, resident: Bytes) -> Option<Roles> {
    let (replay, total) = (history.replay, split.0.values().copied().sum::<Bytes>());
    let is_in_network = |block: &&Life| history.site(block).phase == Phase::Forward;
    // With no call of a network to go by, activations cannot be told from any other array.
    let shows_a_network = replay.blocks.iter().any(|block| is_in_network(&block));
    // Those from before a short trace may be of this pass, or of many before it.
    let older = replay.live_at(replay.judged_at()).filter(is_in_network).filter(|block| !block.is_traced());
    let older = older.map(|block| Bytes(block.size)).sum::<Bytes>() - split.of(Role::PiledUp);
    let tells = (shows_a_network && older < total.times(0.3)) || split.of(Role::Weights) > total.times(0.5);
    // Recording is most often turned on once the model is loaded.
    let weights = split.of(Role::Weights) + (split.of(Role::Untraced) - resident);
    let [gradients, optimizer, graph] =
        [Role::Gradients, Role::OptimizerState, Role::Activations].map(|role| split.of(role));
    tells.then(|| Roles { weights, gradients, optimizer, graph, rest: total - weights - gradients - optimizer - graph })
}

fn holders(history: History<'_>, pile: Option<&Pile>) -> Vec<Holder> {
    let holder = |blocks: &[Life]| {
        Some(Holder {
            name: account::top_line(history.sites, blocks)?.place(),
            count: blocks.len() as u64,
            bytes: blocks.iter().map(|block| Bytes(block.size)).sum(),
            ..Holder::default()
        })
    };
    let piled = pile.and_then(|pile| {
        let passes = if pile.has_graphs { pile.piling.rounds().unwrap_or(pile.blocks.len() as u64) } else { 0 };
        let purpose = pile.is_a_cache.then_some(Activity::CacheUpdate);
        Some(Holder { passes, purpose, piling: Some(pile.piling), ..holder(&pile.blocks)? })
    });
    let for_a_purpose = [Activity::Buffer, Activity::CacheUpdate].into_iter().filter_map(|activity| {
        let live = history.replay.live_at(history.replay.judged_at());
        let blocks = live.filter(|block| history.site(block).purpose == Some(activity)).copied().collect_vec();
        Some(Holder { purpose: Some(activity), ..holder(&blocks)? })
    });
    piled.into_iter().chain(for_a_purpose).collect()
}

fn course(history: History<'_>, now: &Split, frames: &[Frame], projection: Option<Projection>) -> Inspection {
    let (rounds, moment) = (history.rounds, history.replay.judged_at());
    let after_a_backward = rounds.steps.last_end_before(moment).map(|end| history.split(end, None));
    let is_in_adam =
        frames.iter().any(|frame| frame.package() == Some("torch") && frame.file_name().starts_with("adam"));
    // Adam makes two moments for each gradient, in its first step.
    let moments = if is_in_adam { now.of(Role::Gradients).times(2.0) } else { Bytes(0) };
    let trains = |block: &Life| matches!(history.site(block).phase, Phase::Backward | Phase::Update);
    Inspection {
        at_update: Some((after_a_backward.as_ref().unwrap_or(now).of(Role::Gradients), moments)),
        reached: projection.map_or(0.0, |own| own.reached),
        has_optimizer: history.replay.blocks.iter().any(trains),
        updates: rounds.updates.at(moment) as u64,
        is_of_blocks: true,
        is_floor: projection.is_none(),
        is_a_new_call: is_a_new_call(history),
        ..Inspection::default()
    }
}

fn is_a_new_call(history: History<'_>) -> bool {
    let Some(failure) = history.replay.failure else { return false };
    let refused = history.sites.at(failure.event.stack);
    // One round of a loop may hold several steps, as a GAN's does, so its places are not known after the first.
    if refused.phase != Phase::Forward || history.rounds.steps.at(failure.moment) < 2 {
        return false;
    }
    history.rounds.steps.last_end_before(failure.moment).is_some_and(|end| {
        let in_steps = history.replay.blocks.iter().filter(|block| block.born <= end).map(|block| history.site(block));
        let mut callers = in_steps.filter(|site| site.phase == Phase::Forward).map(|site| site.caller).peekable();
        callers.peek().is_some() && callers.all(|caller| caller != refused.caller)
    })
}
