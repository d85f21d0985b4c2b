//! The changes that make a server fit, each alone.

use super::Candidate;
use crate::advice::Adviser;
use crate::budget::{Layout, Server, Setup, Sharding, Size};
use crate::catalog::{Engine, Format};
use crate::facts::Lever;
use crate::facts::{Bytes, Value, grouped};
use crate::job::{Need, cache_bytes};
use crate::report::Basis;
use crate::rules::{Aim, HIGHEST_SHARE, LEAST_USEFUL_CONTEXT};

pub(super) const LEVERS: [Lever; 6] = [
    Lever::ServerShare,
    Lever::ContextLength,
    Lever::CacheType,
    Lever::GpuLayers,
    Lever::Quantize,
    Lever::TensorParallel,
];

impl<'a> Adviser<'_, 'a> {
    /// The usual remedy first: a context that nobody chose is the model's longest.
    pub(super) fn server_candidates(&self, need: &Need, room: Bytes) -> Vec<Candidate<'a>> {
        let (setup, model) = (need.setup, &need.known.model);
        let is_gguf = setup.server().is_some_and(|own| own.engine.takes_gguf());
        let cut = |mut candidate: Candidate<'a>, size, lever: Lever, least| {
            let most = need.largest(size, &candidate.setup, room).filter(|most| *most >= least)?;
            let (plan, value) = self.resized(lever, most, false)?;
            candidate.setup = candidate.setup.with(size, value);
            candidate.add(lever, plan, lever.describe().1);
            Some(candidate)
        };
        let shortened = |candidate| cut(candidate, Size::Length, Lever::ContextLength, LEAST_USEFUL_CONTEXT);
        let fitted = |own: Candidate<'a>| if need.fits(&own.setup, room) { Some(own) } else { shortened(own) };
        let set = |lever: Lever, value: Value, setup: Setup| {
            let plan = self.aimed(lever, &Aim::Exactly(value, Basis::Computed, String::new()), false)?;
            Some(Candidate::of(setup).with(lever, plan))
        };
        let share = setup
            .server()
            .filter(|own| own.engine == Engine::Sglang)
            .map_or(HIGHEST_SHARE, |own| own.sglang_share(&setup));
        let larger_share = setup.with_server(|own| Server { share: Some(share), ..own });
        let splits = [2, 4, 8].into_iter().filter(|count| model.heads % f64::from(*count) == 0.0);
        let split = splits
            .filter(|count| f64::from(*count) > setup.sharding.activations)
            .filter_map(|count| {
                let setup = Setup { sharding: Sharding::by_tensors(count.into()), ..setup };
                set(Lever::TensorParallel, Value::Integer(count.into()), setup)
            })
            .find_map(fitted);
        let candidates = [
            set(Lever::ServerShare, Value::Float(share), larger_share),
            shortened(Candidate::of(setup)),
            self.smaller_cache(setup),
            cut(Candidate::of(setup), Size::GpuLayers, Lever::GpuLayers, 1).filter(|_| is_gguf),
            self.in_eight_bits(setup).and_then(fitted),
            split,
        ];
        candidates.into_iter().flatten().filter(|own| need.fits(&own.setup, room)).collect()
    }

    fn smaller_cache(&self, setup: Setup) -> Option<Candidate<'a>> {
        let plan = self.switched_on(Lever::CacheType)?;
        let edit = plan.edits.first()?;
        let bytes = cache_bytes(&edit.proposed.as_ref()?.to_string())?;
        let is_of_keys_only = edit.spelling.parameter.ends_with('k');
        let cache_element = if is_of_keys_only { bytes.midpoint(setup.cache_element) } else { bytes };
        Some(Candidate::of(Setup { cache_element, ..setup }).with(Lever::CacheType, plan))
    }

    fn in_eight_bits(&self, setup: Setup) -> Option<Candidate<'a>> {
        let plan = self.switched_on(Lever::Quantize).filter(|_| setup.quantised.is_none())?;
        let format = Format::named(&plan.edits.first()?.proposed.as_ref()?.to_string())?;
        Some(Candidate::of(Setup { quantised: Some(format), ..setup }).with(Lever::Quantize, plan))
    }
}

/// For a server that fills its share with a cache.
pub(super) fn arithmetic(layout: &Layout, context: f64) -> Option<String> {
    let bytes = |count: f64| Bytes(count as u64);
    let scratch =
        if layout.scratch > 0.0 { format!(" and {} of scratch space", bytes(layout.scratch)) } else { String::new() };
    Some(format!(
        "{} of weights{scratch} leave {} for the cache, and {} holds a context of {}",
        bytes(layout.weights),
        bytes(layout.pool?),
        bytes(layout.least_cache),
        grouped(context as u64)
    ))
}
