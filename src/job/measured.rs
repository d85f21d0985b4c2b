//! What the probe or a snapshot measured, as a budget. It serves any network, where `need` serves known ones.

use super::Incident;
use super::whole::Job;
use crate::budget::{Budget, Part};
use crate::config::Precision;
use crate::facts::{Activity, Bytes, Event, Inspection, Lever, Located, Roles, Space, Span, Value};

/// A pass that has barely begun says little of the rest.
const LEAST_REACHED: f64 = 0.05;
/// The layers that a pass has not reached may keep more than those before them.
const UPPER_END: f64 = 1.1;
/// In fp32: the logit, its log-softmax and its gradient.
const BYTES_PER_LOGIT: f64 = 12.0;

/// The memory at a failure, and what the step would have gone on to take.
#[derive(Clone, Copy)]
pub struct Measured {
    pub span: Span,
    /// All that was live, and the request.
    pub at_failure: Bytes,
    pub weights: Bytes,
    pub gradients: Bytes,
    pub optimizer: Bytes,
    /// Those of the pass so far, and the request if it is one of them.
    pub activations: Bytes,
    pub activations_at_peak: Bytes,
    /// The forward pass was cut short, so its peak is a projection.
    pub is_partial: bool,
    /// Nothing shows what the rest of the step takes, so no size can be worked out from it.
    pub is_floor: bool,
    /// The arrays of no role, outside the pass.
    pub other: Bytes,
    /// What the job's arrays can have.
    pub room: Option<Bytes>,
    /// The share of the process's memory that the probe found in arrays.
    pub seen: f64,
}

impl Measured {
    pub(super) fn of(it: &Incident<'_>) -> Option<Self> {
        let inspection = it.inspection?;
        let Located { value: roles, span } = inspection.roles?;
        let reported = it.ledger.live.filter(|_| it.is_on_device()).map(|live| live.bytes);
        // An array that was being made has an object already, and no memory yet.
        let roles = Roles { rest: roles.rest - (roles.total() - reported.unwrap_or(roles.total())), ..roles };
        let live = reported.unwrap_or_default().max(roles.total());
        let request = it.requested().unwrap_or_default();
        let is_in_pass = it.is_in_a_step();
        let in_pass = inspection.holders.iter().filter(|holder| holder.value.is_in_pass && holder.value.passes == 0);
        let without_graphs = in_pass.map(|holder| holder.value.bytes).sum::<Bytes>().min(roles.rest);
        // What a backward pass works on has no Python object, nor has the graph of an older PyTorch.
        let unseen = live - roles.total();
        let activations = if is_in_pass { roles.graph + without_graphs + unseen + request } else { Bytes(0) };
        let keeps_all = it.trains() && it.evaluation().is_none() && !it.has_finished_forward();
        let reached = if keeps_all && inspection.reached > 0.0 { inspection.reached.max(LEAST_REACHED) } else { 1.0 };
        let of_graph = inspection.largest.iter().filter(|array| array.value.0 == "(graph)");
        // A layer's backward pass holds the gradients of its output and of its input.
        let working = of_graph.map(|array| array.value.1.bytes()).fold(request, Bytes::max).times(2.0);
        let tokens = inspection
            .input
            .iter()
            .flat_map(|input| &input.value.dims)
            .take(2)
            .map(|side| *side as f64)
            .product::<f64>();
        let logits = Bytes(inspection.head).times(if reached < 1.0 { tokens * BYTES_PER_LOGIT } else { 0.0 });
        let (gradients, optimizer) = inspection.at_update.unwrap_or_default();
        let beside = inspection.process.map(|process| process - live);
        Some(Self {
            span,
            at_failure: live + request,
            weights: roles.weights,
            gradients: gradients.max(roles.gradients),
            optimizer: optimizer.max(roles.optimizer),
            activations,
            activations_at_peak: if is_in_pass {
                activations.times(if reached < 1.0 { UPPER_END / reached } else { 1.0 }) + working.max(logits)
            } else {
                Bytes(0)
            },
            is_partial: reached < 1.0,
            is_floor: inspection.is_floor && is_in_pass,
            other: if is_in_pass { roles.rest - without_graphs } else { roles.graph + roles.rest + unseen },
            room: if it.is_on_host() { it.capacity().map(|cap| cap - beside.unwrap_or_default()) } else { it.room() },
            seen: roles.total().share_of(inspection.process.unwrap_or(live)).unwrap_or(0.0),
        })
    }

    /// The weights with all that training adds to them.
    pub fn state(&self) -> Bytes {
        self.weights + self.gradients + self.optimizer
    }

    /// With what a first step has yet to add, if all the weights are trained with Adam.
    pub fn with_whole_state(self) -> Self {
        if self.optimizer.0 > 0 {
            self
        } else {
            Self { gradients: self.weights, optimizer: self.weights.times(2.0), ..self }
        }
    }

    pub fn share(&self, bytes: Bytes) -> f64 {
        bytes.share_of(self.at_failure).unwrap_or(0.0)
    }

    pub fn budget(&self) -> Budget {
        let parts = [
            (Part::Weights, self.weights),
            (Part::Gradients, self.gradients),
            (Part::OptimizerState, self.optimizer),
            (Part::Activations, self.activations_at_peak),
            (Part::OtherArrays, self.other),
        ];
        Budget::of(parts.map(|(part, bytes)| (part, bytes.0 as f64)))
    }
}

/// The probe's first line after this failure, from the rank that failed; or else a snapshot of it.
pub(super) fn inspection_of<'a>(job: &Job<'a>, event: &Event) -> Option<&'a Inspection> {
    let test = |span| job.test_at(span).map(|test| test.span);
    let is_its = |inspection: &&Inspection| {
        inspection.is_of_memory == event.shortage().is_some()
            && (!inspection.is_of_blocks || event.shortage().is_some_and(|own| own.space == Space::Device))
            && !event.span.follows(inspection.span)
            && job.runs.are_same(event.span, inspection.span)
            && test(inspection.span) == test(event.span)
    };
    let found = job.facts.inspections.iter().filter(is_its);
    found.min_by_key(|inspection| (inspection.span.source != event.span.source, inspection.rank != event.rank))
}

impl<'a> Incident<'a> {
    /// Whether it failed in a network's pass, or in the loss between the two.
    fn is_in_a_step(&self) -> bool {
        let has_graph = self.inspection.and_then(|own| own.roles).is_some_and(|roles| roles.value.graph.0 > 0);
        let has_input = self.inspection.is_some_and(|own| own.input.is_some());
        self.pass().is_some() || has_input || (has_graph && self.failed_in(Activity::OptimizerStep).is_none())
    }

    /// The samples in the step: the batch or, failing that, the input's first axis.
    pub fn samples(&self) -> Option<u64> {
        let input = self.inspection.and_then(|inspection| inspection.input.as_ref());
        let axis = input.filter(|input| input.value.dims.len() > 1).map(|input| input.value.dims[0]);
        let batch = if self.evaluation().is_some() { self.count(Lever::EvalBatchSize) } else { self.batch() };
        batch.map(|batch| batch.value).or(axis)
    }

    /// The inspection, if it is a snapshot's.
    pub fn snapshot(&self) -> Option<&'a Inspection> {
        self.inspection.filter(|own| own.is_of_blocks)
    }

    /// Whether a snapshot shows that the optimizer has stepped more than once.
    pub fn has_traced_updates(&self) -> bool {
        self.snapshot().is_some_and(|own| own.updates > 1)
    }

    pub fn is_a_new_call(&self) -> bool {
        self.inspection.is_some_and(|own| own.is_a_new_call)
    }

    /// The precision that the weights and the activations were seen to have.
    pub fn measured_precision(&self) -> Option<Located<Precision>> {
        let inspection = self.inspection?;
        let of = |name, dtype: &Located<String>| {
            Some(Located::new(Precision::of(name, &Value::read(&dtype.value))?, dtype.span))
        };
        inspection
            .autocast
            .as_ref()
            .and_then(|dtype| of("amp", dtype))
            .or_else(|| of("dtype", inspection.dtype.as_ref()?))
    }
}
