//! A job that has not run: what it must be taken to do, and in which programs.

use super::{Gap, Incident, Need};
use crate::budget::FILL;
use crate::catalog::{Format, Layer, Runtime};
use crate::facts::Lever;
use crate::facts::{Claim, Param, Work};

impl Need {
    /// That of its training, unless that fits and its evaluation does not.
    pub fn of_plan(it: &Incident<'_>) -> Result<Self, Gap> {
        if it.job.in_use().any(|seen| seen.framework.runtime.is_some_and(|own| own != Runtime::PyTorch)) {
            return Err(Gap::Runtime);
        }
        // A guess from a model's size alone is not an answer.
        it.model
            .as_ref()
            .filter(|known| known.has_dimensions || known.name.is_some() || it.job.checkpoint.is_some())
            .ok_or(Gap::Model)?;
        it.work().filter(|work| *work != Work::Arrays).ok_or(Gap::Work)?;
        let need = Self::as_read(it, false)?;
        let Some(room) = it.room().filter(|_| it.trains() && it.config.evaluates()) else { return Ok(need) };
        let evaluation = Self::as_read(it, true)?;
        let [own, other] = [&need, &evaluation].map(|need| need.fullness(&need.setup, room));
        Ok(if own <= 1.0 && other > own.max(FILL) && !evaluation.is_floor() { evaluation } else { need })
    }
}

impl Incident<'_> {
    /// Where its command does not tell, by its settings and its model.
    pub fn planned_work(&self) -> Option<Work> {
        let has = |param: Param| self.config.get(param).is_some();
        let is_pipeline = self.model.as_ref().is_some_and(|known| known.model.pipeline.is_some());
        let signs = [
            (Work::Training, has(Param::Optimizer) || has(Param::AdapterRank) || has(Lever::LearningRate.into())),
            (Work::Serving, self.is_gguf()),
            (Work::Inference, is_pipeline || has(Lever::NewTokens.into())),
        ];
        self.work().or(signs.into_iter().find(|(_, holds)| *holds).map(|(work, _)| work))
    }

    /// The usual programs for this work, in place of any that the job does not name. Its fixes are spelled for them.
    pub fn usual_programs(&self, work: Work) -> Vec<&'static str> {
        let Some(known) = &self.model else { return Vec::new() };
        let has_layer = |layer| self.frameworks().any(|seen| seen.framework.layer <= layer);
        let ids: &[&str] = match work {
            _ if known.model.pipeline.is_some() && !has_layer(Layer::Application) => &["diffusers"],
            Work::Serving
                if has_layer(Layer::Trainer) || self.frameworks().any(|seen| seen.framework.engine.is_some()) =>
            {
                &[]
            }
            Work::Serving if self.is_gguf() => &["llama-cpp"],
            Work::Serving => &["vllm"],
            _ if has_layer(Layer::Application) || self.job.has_script() || !known.model.predicts_tokens() => &[],
            Work::Training => &["hf-trainer", "transformers"],
            _ => &["transformers"],
        };
        ids.iter().copied().filter(|id| self.frameworks().all(|seen| seen.framework.id != *id)).collect()
    }

    fn is_gguf(&self) -> bool {
        let is_named = |claim: &Claim| claim.value.to_string().to_ascii_lowercase().ends_with("gguf");
        self.model.as_ref().is_some_and(|known| matches!(self.format_of(&known.model), Some(Format::Gguf(_))))
            || self.config.get(Param::ModelName).is_some_and(is_named)
    }
}
