//! The gentlest set of changes whose budget fits.

mod server;

use itertools::Itertools;

use super::spelling::Spelling;
use super::{Adviser, Edit, MAX_CHANGES, Plan, number, switch};
use crate::budget::{FILL, HALF, Offload, Optimizer, Setup, Sharding, Size, Task, Wrapper};
use crate::catalog::{Family, Format};
use crate::config::Setting;
use crate::facts::{Activity, Bytes, Lever, Param, Trouble, Value};
use crate::job::{Need, USUAL_ADAPTER};
use crate::report::{Basis, ChangeKind, Effect, Fix};
use crate::rules::Aim;

const SHORTEST_LENGTH: u64 = 128;
const FEWEST_FRAMES: u64 = 9;
const MOST_CARDS: u32 = 256;
const SWITCHES: [Lever; 9] = [
    Lever::Attention,
    Lever::Checkpointing,
    Lever::Offload,
    Lever::SequentialOffload,
    Lever::Tiling,
    Lever::HalfWeights,
    Lever::Quantize,
    Lever::Adapters,
    Lever::LeanOptimizer,
];

struct Candidate<'a> {
    setup: Setup,
    levers: Vec<Lever>,
    plan: Plan<'a>,
    effect: Effect,
    keeps_batch: bool,
}

/// What a plan starts from, and what it must fit in.
#[derive(Clone, Copy)]
struct Goal<'n> {
    need: &'n Need,
    start: Setup,
    room: Bytes,
}

impl<'a> Adviser<'_, 'a> {
    /// They are planned for the upper end of what the job may need, unless nothing fits that.
    pub(super) fn planned_fixes(&self) -> Vec<Fix> {
        let it = self.incident;
        let Some((need, room)) = it.need.as_ref().zip(it.room()) else { return Vec::new() };
        // A budget that fits does not explain the failure. Nor does it count the predictions that evaluation gathers.
        let is_gathering = it.doing(Activity::Gathering).is_some() && it.pass().is_none();
        // A server that says what its cache holds has measured that.
        let has_own_figure = matches!(it.trouble(), Some(Trouble::Cache { fitting_tokens: Some(_) }));
        if need.fits(&need.setup, room) || is_gathering || has_own_figure {
            return Vec::new();
        }
        let candidates = match need.setup.server() {
            Some(_) => self.server_candidates(need, room),
            None => {
                let mut plans = [need.end(true), need.setup]
                    .into_iter()
                    .dedup()
                    .map(|start| self.plans(Goal { need, start, room }));
                plans.find(|found| !found.is_empty()).unwrap_or_default()
            }
        };
        candidates.into_iter().filter_map(|candidate| self.write_candidate(need, candidate, room)).collect()
    }

    /// Those within the margin, and then one that asks less of the job and fits only without it.
    fn plans(&self, goal: Goal<'_>) -> Vec<Candidate<'a>> {
        let mut plans = self.best_two(goal);
        if !goal.need.is_computed {
            return plans;
        }
        let rank = |candidate: &Candidate<'_>| candidate.rank(goal.need);
        let tight = self.best_two(Goal { room: goal.room.times(1.0 / FILL), ..goal }).into_iter().next();
        let is_gentler = |tight: &Candidate<'_>| plans.first().is_none_or(|best| rank(tight) < rank(best));
        if let Some(mut tight) = tight.filter(is_gentler) {
            tight.plan.notes.insert(0, "It leaves less than a tenth to spare, and may still fail.".into());
            plans.insert(plans.len().min(1), tight);
        }
        plans
    }

    /// The best plan, and the next that uses none of its levers but the batch.
    fn best_two(&self, goal: Goal<'_>) -> Vec<Candidate<'a>> {
        let switches = SWITCHES.into_iter().filter(|lever| self.switch(goal, *lever).is_some()).collect_vec();
        let sets = switches.into_iter().powerset().filter(|set| set.len() <= MAX_CHANGES);
        let ways = sets.cartesian_product([(false, true), (false, false), (true, true), (true, false)]);
        let candidates = ways.filter_map(|(set, (shortens, accumulates))| self.fit(goal, &set, shortens, accumulates));
        let mut ranked = candidates.sorted_by_key(|candidate| candidate.rank(goal.need));
        let Some(best) = ranked.next() else { return Vec::new() };
        // Activations that were only scaled up to a log's figures are a guess.
        if best.setup.batch == 1.0 && goal.start.batch > 2.0 && goal.need.widening > 1.0 {
            return Vec::new();
        }
        let is_own = |lever: &&Lever| !matches!(lever, Lever::BatchSize | Lever::EvalBatchSize);
        let own = best.levers.iter().filter(is_own).copied().collect_vec();
        let other = ranked.find(|other| !own.is_empty() && !own.iter().all(|lever| other.levers.contains(lever)));
        [best].into_iter().chain(other).collect()
    }

    /// Whether the budget counts this switch, and does not fit with it alone. A server's plans hold all that do.
    pub(super) fn falls_short(&self, lever: Lever) -> bool {
        let Some((need, room)) = self.incident.need.as_ref().zip(self.incident.room()) else { return false };
        let setup = switched(need, need.setup, lever);
        (setup != need.setup && need.fullness(&setup, room) > 1.0)
            || (setup.server().is_some() && server::LEVERS.contains(&lever))
    }

    /// Whether the budget counts the size that this edit cuts, and does not fit with that cut alone.
    pub(super) fn cut_falls_short(&self, edit: &Edit<'_>) -> bool {
        let Some((need, room)) = self.incident.need.as_ref().zip(self.incident.room()) else { return false };
        let (setup, value) = (need.setup, edit.proposed.as_ref().and_then(Value::count));
        let cut = match (edit.lever, setup.task, value) {
            (Some(Lever::BatchSize), Task::Training | Task::Generation { .. }, Some(value)) => {
                setup.with(Size::Batch, value)
            }
            (Some(Lever::SequenceLength), Task::Training, Some(value)) => setup.with(Size::Length, value),
            _ => return false,
        };
        need.is_computed && need.fullness(&cut, room) > 1.0
    }

    /// The edit for a switch, if this job has it and it is off.
    fn switch(&self, Goal { need, start, .. }: Goal<'_>, lever: Lever) -> Option<Plan<'a>> {
        let (it, model) = (self.incident, &need.known.model);
        let is_modelled = match lever {
            Lever::Offload | Lever::SequentialOffload | Lever::Tiling | Lever::LeanOptimizer => true,
            Lever::HalfWeights => model.predicts_tokens() || (model.pipeline.is_some() && it.infers()),
            _ => model.predicts_tokens(),
        };
        if switched(need, start, lever) == start || !self.suits(lever) || !is_modelled {
            return None;
        }
        if let (Lever::HalfWeights, Some((_, claim))) = (lever, it.config.weights_precision()) {
            return switch::half_weights(it, claim);
        }
        let plan = self.switched_on(lever)?;
        // The catalog's lean optimizer may be an 8-bit one, which keeps more than the budget counts.
        let is_factored =
            |edit: &Edit<'_>| edit.proposed.as_ref().is_some_and(|name| name.to_string().contains("adafactor"));
        (lever != Lever::LeanOptimizer || plan.edits.iter().any(is_factored)).then_some(plan)
    }

    fn switched_on(&self, lever: Lever) -> Option<Plan<'a>> {
        let setting = self.incident.setting(lever)?;
        Some(with_note(switch::plan(self.incident, lever, Some(setting))?, &setting))
    }

    fn fit(&self, goal: Goal<'_>, switches: &[Lever], shortens: bool, accumulates: bool) -> Option<Candidate<'a>> {
        let Goal { need, room, .. } = goal;
        let setup = switches.iter().fold(goal.start, |setup, lever| switched(need, setup, *lever));
        // Quantised weights cannot be trained.
        if setup.quantised.is_some() && setup.adapter.is_none() && setup.task == Task::Training {
            return None;
        }
        let mut candidate = Candidate::of(setup);
        if !need.fits(&setup, room) && setup.batch > 1.0 && !need.is_floor() {
            self.cut_batch(goal, &mut candidate, accumulates, shortens)?;
        }
        if shortens {
            let (size, lever, least) = match (need.known.model.family, setup.task) {
                (Family::Diffusion, _) if setup.frames > 1.0 => (Size::Frames, Lever::Frames, FEWEST_FRAMES),
                (Family::Vision | Family::Diffusion, _) => (Size::Length, Lever::Resolution, SHORTEST_LENGTH),
                (_, Task::Generation { .. }) if !self.incident.job.given.is_planned => return None,
                _ => (Size::Length, Lever::SequenceLength, SHORTEST_LENGTH),
            };
            let is_needed = !need.is_floor() && !need.fits(&candidate.setup, room);
            let most = need.largest(size, &candidate.setup, room).filter(|most| is_needed && *most >= least)?;
            let (mut plan, value) = self.resized(lever, most, false)?;
            candidate.setup = candidate.setup.with(size, value);
            if let Some(width) = self.width_beside(plan.edits.first()?, &candidate.setup) {
                plan.notes.clear();
                plan.edits.push(width);
            }
            candidate.add(lever, plan, Effect::Experiment);
        }
        for lever in switches {
            candidate.add(*lever, self.switch(goal, *lever)?, lever.describe().1);
        }
        let has_few_changes = (1..=MAX_CHANGES).contains(&candidate.plan.edits.len());
        (need.fits(&candidate.setup, room) && has_few_changes).then_some(candidate)
    }

    /// Where a picture's sides are two settings, the edit that keeps its shape.
    fn width_beside(&self, height: &Edit<'a>, setup: &Setup) -> Option<Edit<'a>> {
        const STEP: f64 = 16.0;
        let it = self.incident;
        let stated = it.config.get(Param::Width).map(|claim| it.config.around(claim));
        let width = (setup.length * setup.aspect / STEP).floor() * STEP;
        let spelling = stated.and_then(|own| Spelling::of(it, &own));
        Param::Height.is_named(&height.spelling.parameter).then(|| Edit {
            spelling: spelling.unwrap_or_else(|| height.spelling.sibling("width")),
            current: stated.and_then(|own| own.current()),
            proposed: Some(Value::Integer(width as i64)),
            factor: None,
            lever: None,
        })
    }

    /// `goes_on`: the length will be cut too, so the batch may be 1 and still not fit.
    fn cut_batch(&self, goal: Goal<'_>, candidate: &mut Candidate<'a>, accumulates: bool, goes_on: bool) -> Option<()> {
        let (it, setup) = (self.incident, candidate.setup);
        let is_training = setup.task == Task::Training;
        let accumulation = it.setting(Lever::Accumulation).filter(|_| accumulates && is_training);
        let smaller = Setup { accumulates: setup.accumulates || accumulation.is_some(), ..setup };
        let most = goal.need.largest(Size::Batch, &smaller, goal.room).or(goes_on.then_some(1))?;
        let lever = if setup.task == Task::Evaluation { Lever::EvalBatchSize } else { Lever::BatchSize };
        let (mut plan, batch) = self.resized(lever, most, accumulation.is_some())?;
        let accumulated = accumulation.and_then(|setting| number::accumulation(it, &setting, plan.edits.first()?));
        candidate.keeps_batch = accumulated.is_some() && setup.batch % batch as f64 == 0.0;
        candidate.setup = smaller.with(Size::Batch, batch);
        plan.edits.extend(accumulated);
        let effect = if candidate.keeps_batch || !is_training { Effect::Slower } else { Effect::Experiment };
        candidate.add(lever, plan, effect);
        Some(())
    }

    fn resized(&self, lever: Lever, most: u64, is_accumulated: bool) -> Option<(Plan<'a>, u64)> {
        let plan = self.aimed(lever, &Aim::AtMost(most, String::new()), is_accumulated)?;
        let proposed = plan.edits.first()?.proposed.as_ref()?;
        let value = proposed.sides().map_or(Value::count(proposed), |(sides, _)| sides.first().copied())?;
        Some((plan, value))
    }

    fn aimed(&self, lever: Lever, aim: &Aim, is_accumulated: bool) -> Option<Plan<'a>> {
        let setting = self.incident.setting(lever)?;
        Some(with_note(number::plan(self.incident, lever, &setting, aim, None, is_accumulated)?, &setting))
    }

    fn write_candidate(&self, need: &Need, candidate: Candidate<'a>, room: Bytes) -> Option<Fix> {
        let Candidate { setup, levers, mut plan, effect, keeps_batch } = candidate;
        let budget = need.budget_for(&setup);
        let parts = budget
            .parts
            .iter()
            .map(|(part, bytes)| format!("{bytes} {}", part.to_string().replace('-', " ")))
            .join(" + ");
        let of_server = need.layout(&setup).and_then(|layout| server::arithmetic(&layout, setup.length));
        let sum = if budget.parts.len() > 1 { format!("{parts} = {}", budget.total()) } else { parts };
        plan.arithmetic = of_server.or(Some(format!("{sum}, of the {room} that arrays can have")));
        plan.basis = if need.is_computed { Basis::Computed } else { Basis::Estimated };
        self.as_flags_if_one_is(&mut plan.edits);
        let mut titles = levers.iter().map(|lever| match lever {
            Lever::BatchSize if keeps_batch => "Take smaller steps to the same effective batch",
            _ => lever.describe().0,
        });
        let first = titles.next()?.to_owned();
        let summary = titles.fold(first, |summary, title| format!("{summary}; {}", super::ranking::lower_first(title)));
        // A larger share changes what there is, and not what is needed.
        let expected_bytes = (!levers.contains(&Lever::ServerShare)).then(|| need.least_for(&setup).total().0);
        Some(Fix { expected_bytes, ..self.write(&summary, plan, effect)? })
    }

    /// A script that takes one of a framework's keywords as a flag takes them all.
    fn as_flags_if_one_is(&self, edits: &mut [Edit<'a>]) {
        let batch = self.incident.setting(Lever::BatchSize).filter(Setting::is_keyword_as_flag);
        let Some(call) = batch.and_then(|setting| setting.knob?.0.call.as_deref()) else { return };
        for edit in edits.iter_mut().filter(|edit| edit.spelling.call == Some(call)) {
            edit.spelling = edit.spelling.clone().into_flag();
        }
    }

    /// For a job that no plan makes fit.
    pub(super) fn larger_device(&self) -> Option<String> {
        let (need, room) = self.incident.need.as_ref().zip(self.incident.room())?;
        let setup = switched(need, Setup { batch: 1.0, accumulates: false, ..need.setup }, Lever::Checkpointing);
        let least = need.budget_for(&setup).total();
        if setup.server().is_some() || least <= room.times(FILL) {
            return None;
        }
        let spread = |cards: u32| match setup.task {
            // Of the two wrappers, this is the one that takes more.
            Task::Training | Task::Evaluation => Sharding::stage(3, cards.into(), Wrapper::DeepSpeed),
            _ => Sharding::by_layers(cards.into()),
        };
        let can_spread = need.known.model.pipeline.is_none() && setup.sharding.state.is_finite();
        let cards =
            (2..=MOST_CARDS).find(|cards| can_spread && need.fits(&Setup { sharding: spread(*cards), ..setup }, room));
        let one = need.smallest_card(&setup).map(|card| format!("one {}", card.name));
        let how = if self.incident.trains() { "under ZeRO stage 3" } else { "with its layers spread over them" };
        let several = cards.map(|cards| format!("{cards} cards of this size {how}"));
        let ways = [one, several].into_iter().flatten().join(", or ");
        let start = if need.is_floor() { "Before any input" } else { "With no other change than one sample at a time" };
        Some(format!("{start} it needs {least}{}{ways}.", if ways.is_empty() { "" } else { ": " }))
    }
}

impl<'a> Candidate<'a> {
    fn of(setup: Setup) -> Self {
        let plan = Plan { edits: Vec::new(), basis: Basis::Computed, arithmetic: None, notes: Vec::new() };
        Self { setup, levers: Vec::new(), plan, effect: Effect::None, keeps_batch: false }
    }

    fn with(mut self, lever: Lever, plan: Plan<'a>) -> Self {
        self.add(lever, plan, lever.describe().1);
        self
    }

    fn add(&mut self, lever: Lever, mut plan: Plan<'a>, effect: Effect) {
        self.levers.push(lever);
        self.plan.edits.append(&mut plan.edits);
        self.plan.notes.append(&mut plan.notes);
        self.effect = self.effect.max(effect);
    }

    /// An option to set comes before code to write, and a model that is trained as planned before shorter samples.
    fn rank(&self, need: &Need) -> impl Ord + use<> {
        let is_code = |edit: &Edit<'_>| edit.proposed.is_none() || edit.spelling.kind == ChangeKind::Code;
        let sacrifice = |lever: &Lever| match lever {
            Lever::BatchSize if !self.keeps_batch && self.setup.task == Task::Training => 4,
            Lever::BatchSize | Lever::EvalBatchSize => 1,
            Lever::Attention | Lever::Checkpointing | Lever::Offload | Lever::Tiling => 2,
            Lever::SequentialOffload | Lever::HalfWeights => 6,
            Lever::Quantize => 12,
            Lever::Adapters => 16,
            Lever::SequenceLength | Lever::Resolution | Lever::Frames => 18,
            _ => 20,
        };
        // All that a pipeline has is code.
        let needs_code = need.known.model.pipeline.is_none() && self.plan.edits.iter().any(is_code);
        (needs_code, self.effect, self.levers.iter().map(sacrifice).sum::<u32>())
    }
}

fn with_note<'a>(mut plan: Plan<'a>, setting: &Setting<'_>) -> Plan<'a> {
    plan.notes.extend(setting.knob.and_then(|(_, knob)| knob.note.clone()));
    plan
}

fn switched(need: &Need, setup: Setup, lever: Lever) -> Setup {
    let trains_all = setup.task == Task::Training && setup.adapter.is_none();
    let is_pipeline = need.known.model.pipeline.is_some() && matches!(setup.task, Task::Generation { .. });
    match lever {
        _ if setup.server().is_some() => setup,
        Lever::Attention => Setup { eager: false, ..setup },
        Lever::Checkpointing if setup.task == Task::Training => Setup { checkpointing: true, ..setup },
        Lever::Offload if is_pipeline => Setup { offload: setup.offload.or(Some(Offload::Model)), ..setup },
        Lever::SequentialOffload if is_pipeline => Setup { offload: Some(Offload::Sequential), ..setup },
        Lever::Tiling if is_pipeline => Setup { tiling: true, ..setup },
        Lever::HalfWeights if setup.has_own_type() => {
            Setup { element: HALF, cache_element: setup.cache_element.min(HALF), ..setup }
        }
        Lever::Quantize if setup.quantised.is_none_or(|own| own == Format::Int8) => {
            Setup { quantised: Some(Format::Nf4), ..setup }
        }
        Lever::Adapters if trains_all => Setup { adapter: Some(USUAL_ADAPTER), ..setup },
        Lever::LeanOptimizer if trains_all && setup.optimizer != Optimizer::EightBit => {
            Setup { optimizer: Optimizer::Factored, ..setup }
        }
        _ => setup,
    }
}
