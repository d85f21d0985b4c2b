//! The settings of a job that its budget depends on: those that are stated, and those that are assumed.

mod defaults;
mod doubt;
mod placement;
mod precision;
mod server;
mod training;

pub use doubt::Doubt;
pub use server::cache_bytes;
pub use training::{USUAL_ADAPTER, targets};

use super::{Gap, Incident};
use crate::budget::{Loss, Offload, Optimizer, Setup, Sharding, Task};
use crate::catalog::{Family, Format, Model, Trait, release};
use crate::facts::Lever;
use crate::facts::{Activity, Claim, Param, Sign, Style, Value, Work};
use crate::report::CurrentSource;

const USUAL_SIDE: f64 = 224.0;
const SHORT_PROMPT: f64 = 128.0;

pub(super) struct Read {
    pub setup: Setup,
    pub has_batch: bool,
    pub has_length: bool,
    /// The names, as `--set` knows them, of the settings that nothing states.
    pub assumed: Vec<&'static str>,
    pub doubts: Vec<Doubt>,
}

struct Reader<'r, 'a> {
    it: &'r Incident<'a>,
    model: &'r Model,
    assumed: Vec<&'static str>,
    doubts: Vec<Doubt>,
}

impl Incident<'_> {
    pub(super) fn read_setup(&self, model: &Model, is_evaluating: bool) -> Result<Read, Gap> {
        Reader { it: self, model, assumed: Vec::new(), doubts: Vec::new() }.read(is_evaluating)
    }

    pub fn is_model_spread(&self) -> bool {
        self.config.is_model_spread() || self.has_trait(Trait::Sharded)
    }

    pub fn is_upcasting(&self) -> bool {
        self.mentions("prepare_model_for_kbit_training")
    }

    /// Whether only an adapter is trained.
    pub fn has_adapter(&self) -> bool {
        match self.measured {
            Some(own) if own.gradients.0 > 0 => own.gradients < own.weights.times(0.1),
            _ if self.job.given.is_planned => self.plans_an_adapter(),
            _ => self.config.has_adapter() || self.has_trait(Trait::Adapters),
        }
    }

    /// A log may leave out the switch, and a planned job's files cannot, so there the program's default holds.
    fn plans_an_adapter(&self) -> bool {
        let current = self.setting(Lever::Adapters).and_then(|own| own.current());
        let is_default = current.is_some_and(|(value, source)| source == CurrentSource::Default && !value.is_off());
        let is_left_off = self.default(Param::Adapter).is_some() && !self.config.turns_adapter_on();
        (self.config.has_adapter() && !is_left_off) || self.has_trait(Trait::Adapters) || is_default
    }

    /// How the weights are quantised. One that ships in MXFP4 or FP8 is widened to be trained.
    pub fn format_of(&self, model: &Model) -> Option<Format> {
        let is_widened = |format: &Format| self.trains() && matches!(format, Format::Mxfp4 | Format::Fp8);
        let is_other_release = self.job.checkpoint.is_none() && self.config.names_half_precision();
        let shipped = model.stored.filter(|format| !is_widened(format) && !is_other_release);
        shipped.filter(|_| model.in_files.is_some()).or(self.config.quantised()).or(shipped)
    }
}

impl Reader<'_, '_> {
    fn read(mut self, is_evaluating: bool) -> Result<Read, Gap> {
        let (it, model) = (self.it, self.model);
        let task = self.task(is_evaluating)?;
        let is_pipeline = model.pipeline.is_some() && it.infers();
        let batch = self.batch(task);
        let (length, aspect) = self.length(task);
        let element = self.element();
        let is_the_batch = it.samples_as_batch().is_some();
        let returned = [self.size(Lever::Beams), self.number(Param::ReturnedSequences).filter(|_| !is_the_batch)];
        let mut setup = Setup {
            task,
            batch: batch.unwrap_or(1.0),
            rows: returned.into_iter().flatten().filter(|_| it.infers()).fold(1.0, f64::max),
            length: length.unwrap_or(1.0),
            aspect,
            frames: self.frames(),
            element,
            decodes_in_fp32: self.decodes_in_fp32(),
            cache_element: element,
            copies_cache: matches!(task, Task::Generation { .. }) && self.copies_cache(),
            quantised: it.format_of(model).filter(|_| !(is_pipeline && it.config.quantises_only_an_encoder())),
            transformers: self.transformers(),
            autocast: self.autocasts(),
            adapter: None,
            has_reference: false,
            optimizer: Optimizer::Adam,
            checkpointing: false,
            accumulates: false,
            eager: self.is_eager(),
            scores_tokens: false,
            loss: Loss::Whole,
            has_own_loop: false,
            sharding: Sharding::NONE,
            offload: self.offload().filter(|_| is_pipeline),
            tiling: self.switch("vae_tiling", Lever::Tiling) == Some(true),
            slicing: it.config.get(Param::Slicing).is_some_and(|claim| !claim.value.is_off()),
        };
        match task {
            Task::Training | Task::Evaluation => self.add_training(&mut setup),
            Task::Serving(server) => self.add_serving(&mut setup, server)?,
            Task::Generation { .. } => setup.cache_element = self.cache_element(element),
        }
        let has_loose_experts = model.experts > 0.0 && setup.quantised.is_some_and(Format::is_of_bitsandbytes);
        self.doubts.extend((has_loose_experts && setup.transformers.is_none()).then_some(Doubt::QuantisedExperts));
        if !is_pipeline {
            self.place(&mut setup)?;
        }
        let has_activations = is_pipeline || model.layers > 0.0 || model.kept_per_pixel > 0.0;
        let has_length = setup.server().is_some() || (length.is_some() && has_activations);
        Ok(Read { setup, has_batch: batch.is_some(), has_length, assumed: self.assumed, doubts: self.doubts })
    }

    fn task(&mut self, is_evaluating: bool) -> Result<Task, Gap> {
        let it = self.it;
        Ok(match it.work() {
            Some(Work::Training) if is_evaluating => Task::Evaluation,
            Some(Work::Serving) if self.model.pipeline.is_none() => Task::Serving(self.server()?),
            Some(Work::Inference | Work::Serving) => {
                Task::Generation { new_tokens: self.stated("new_tokens", Lever::NewTokens).unwrap_or(0.0) }
            }
            None | Some(Work::Training) if !is_evaluating => Task::Training,
            _ => return Err(Gap::Work),
        })
    }

    fn batch(&mut self, task: Task) -> Option<f64> {
        let stated = match task {
            Task::Serving(_) => return Some(1.0),
            Task::Evaluation => self.stated("eval_batch_size", Lever::EvalBatchSize),
            _ => self.stated("batch_size", Lever::BatchSize),
        };
        stated.or(self.input_axis(0)).or((self.it.job.given.is_planned && self.it.infers()).then_some(1.0))
    }

    /// With a picture's width over its height.
    fn length(&mut self, task: Task) -> (Option<f64>, f64) {
        let length = match (self.model.family, &self.model.pipeline, task) {
            (Family::Vision, ..) => return self.picture(Some((USUAL_SIDE, USUAL_SIDE))),
            (_, Some(own), Task::Generation { .. }) => {
                return self.picture(self.it.job.given.is_planned.then_some((own.height, own.width)));
            }
            (Family::Speech | Family::Diffusion, ..) | (.., Task::Serving(_)) => None,
            (.., Task::Generation { new_tokens }) => {
                let stated = self.number(Param::PromptLength).or(self.stated("sequence_length", Lever::SequenceLength));
                stated.or((new_tokens > 0.0 && !self.it.job.given.is_planned).then_some(SHORT_PROMPT))
            }
            _ => self.stated("sequence_length", Lever::SequenceLength).or(self.input_axis(1)),
        };
        (length, 1.0)
    }

    fn picture(&mut self, usual: Option<(f64, f64)>) -> (Option<f64>, f64) {
        let resolution = self.it.setting(Lever::Resolution).and_then(|own| own.current()).map(|(value, _)| value);
        let pair = resolution.as_ref().and_then(|value| value.sides()).map(|(own, _)| (own[0] as f64, own[1] as f64));
        let height = self.number(Param::Height).or(pair.map(|pair| pair.0)).or(self.size(Lever::Resolution));
        // A network's `width` is another thing, and has no height beside it.
        let width = self.number(Param::Width).filter(|_| height.is_some() || self.model.pipeline.is_some());
        let width = width.or(pair.map(|pair| pair.1));
        self.assumed.extend(height.is_none().then_some("height"));
        self.assumed.extend(width.is_none().then_some("width"));
        let is_square = usual.is_none_or(|(height, width)| height == width) && self.model.pipeline.is_none();
        let width = width.or(height.filter(|_| is_square || self.number(Param::Height).is_none()));
        let sides = height.or(usual.map(|own| own.0)).zip(width.or(usual.map(|own| own.1)).or(height));
        sides.map_or((None, 1.0), |(height, width)| (Some(height), width / height))
    }

    fn frames(&mut self) -> f64 {
        let usual = self.model.pipeline.as_ref().and_then(|own| own.frames);
        usual.map_or(1.0, |usual| self.stated("frames", Lever::Frames).unwrap_or(usual))
    }

    fn is_eager(&mut self) -> bool {
        let it = self.it;
        if let Some(claim) = it.setting(Lever::Attention).and_then(|setting| setting.value_from) {
            return claim.value.to_string() == "eager";
        }
        self.assumed.push("attention");
        it.doing(Activity::Attention).is_some() && it.is_request_large() && !it.shows(Sign::FusedAttention)
    }

    fn offload(&mut self) -> Option<Offload> {
        let offload = self.it.config.pipeline_offload();
        self.assumed.extend(offload.is_none().then_some("offload"));
        offload.map(|is_sequential| if is_sequential { Offload::Sequential } else { Offload::Model })
    }

    /// Transformers did until its cache became a class. Only a model of that time can be running on such a release.
    fn copies_cache(&mut self) -> bool {
        const HAS_CACHE_CLASSES: (u64, u64) = (4, 36);
        if let Some(version) = self.transformers() {
            return version < HAS_CACHE_CLASSES;
        }
        let may = self.model.tuple_cache && !self.it.mentions("cache_utils.py") && !self.it.job.names_no_program();
        self.doubts.extend(may.then_some(Doubt::OneCache));
        may
    }

    fn transformers(&self) -> Option<(u64, u64)> {
        let (_, version) = self.it.job.facts.versions.iter().find(|(package, _)| package == "transformers")?;
        let numbers = release(version);
        Some((*numbers.first()?, numbers.get(1).copied().unwrap_or(0)))
    }

    /// One axis of the tokens that the probe saw going in.
    fn input_axis(&self, index: usize) -> Option<f64> {
        let input = &self.it.inspection?.input.as_ref()?.value;
        (input.dtype.name.contains("int") && input.dims.len() == 2).then(|| input.dims[index].max(1) as f64)
    }

    /// A lever's count. A program's default is an assumption, and that of a program that is itself assumed is none.
    fn stated(&mut self, name: &'static str, lever: Lever) -> Option<f64> {
        let setting = self.it.setting(lever);
        let current = setting.and_then(|own| own.current());
        let is_default = current.as_ref().is_none_or(|(_, source)| *source == CurrentSource::Default);
        self.assumed.extend(is_default.then_some(name));
        let is_of_no_program = setting.and_then(|own| own.knob).is_some_and(|(own, _)| self.it.job.assumes(own));
        Some(current?.0.count()? as f64).filter(|_| !((is_default && is_of_no_program) || self.is_open(lever)))
    }

    /// Whether a planned job's files leave a size to be settled as it runs. A crash has its figures to check one by.
    fn is_open(&self, lever: Lever) -> bool {
        let surest = self.it.setting(lever).and_then(|own| own.value_from);
        let Some(surest) = surest.filter(|claim| self.it.job.given.is_planned && claim.is_in_source()) else {
            return false;
        };
        let replaces_it = |other: &Claim| {
            let is_an_unknown_flag =
                other.style == Style::Flag && other.value == Value::Unset && other.doubt().is_some();
            let is_assigned_later = surest.owner.is_some() && other.style == Style::Keyword && other.owner.is_none();
            other.key == surest.key
                && (is_an_unknown_flag || (is_assigned_later && other.value.count() > surest.value.count()))
        };
        // `max_length=None` cuts no sample short.
        (lever == Lever::SequenceLength && surest.value == Value::Unset) || self.it.config.all(lever).any(replaces_it)
    }

    fn switch(&mut self, name: &'static str, lever: Lever) -> Option<bool> {
        let setting = self.it.setting(lever);
        let current = setting.and_then(|own| own.current());
        self.assumed
            .extend(current.as_ref().is_none_or(|(_, source)| *source == CurrentSource::Default).then_some(name));
        Some(current?.0.is_off() == setting?.is_inverted())
    }

    fn size(&self, lever: Lever) -> Option<f64> {
        Some(self.it.setting(lever)?.current()?.0.count()? as f64)
    }

    fn number(&self, param: impl Into<Param>) -> Option<f64> {
        self.it.config.count(param).map(|count| count as f64)
    }
}
