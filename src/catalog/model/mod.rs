//! A model as its components, and the table of widely used ones.

mod format;
mod naming;

use itertools::Itertools;
use serde::Deserialize;

pub use format::Format;
pub use naming::count_in_name;

/// docs/models.md describes the fields.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    pub names: Vec<String>,
    #[serde(skip)]
    pub family: Family,
    pub parameters: f64,
    pub style: Block,
    pub layers: f64,
    pub shares_layers: bool,
    pub has_decoder: bool,
    pub hidden: f64,
    pub heads: f64,
    pub kv_heads: Option<f64>,
    pub head_size: Option<f64>,
    pub ffn: f64,
    pub vocabulary: f64,
    pub tied: bool,
    pub positions: f64,
    pub context: Option<f64>,
    pub rotary_rows: Option<f64>,
    pub experts: f64,
    pub active_experts: f64,
    pub shared_ffn: f64,
    pub dense_layers: f64,
    pub dense_ffn: f64,
    pub patch: f64,
    pub squares: f64,
    pub beside: f64,
    pub kept_per_pixel: f64,
    pub cache: Vec<CacheLayers>,
    pub tuple_cache: bool,
    pub stored: Option<Format>,
    pub pipeline: Option<Pipeline>,
    /// Its config leaves attention out of the quantisation.
    #[serde(skip)]
    pub has_plain_attention: bool,
    /// What a quantised checkpoint's headers add up to.
    #[serde(skip)]
    pub in_files: Option<Weights>,
}

/// The bytes of a model's weights, by how each kind is placed and split.
#[derive(Debug, Clone, Copy, Default)]
pub struct Weights {
    pub layers: f64,
    pub embedding: f64,
    /// None where it is the embedding.
    pub head: f64,
    /// A vision tower, and whatever else lies outside the stack.
    pub beside: f64,
}

/// Layers that keep alike what they need of earlier tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CacheLayers {
    pub layers: f64,
    pub window: Option<f64>,
    pub kv_heads: Option<f64>,
    pub head_size: Option<f64>,
    /// The elements of one token's compressed keys and values.
    pub latent: Option<f64>,
    /// The elements of a recurrent state, which does not grow with the length.
    pub state: Option<f64>,
}

/// What stands around a denoiser, and what its stages take.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pipeline {
    pub text_encoders: Vec<f64>,
    pub autoencoder: f64,
    pub denoisers: Option<f64>,
    pub height: f64,
    pub width: f64,
    pub frames: Option<f64>,
    pub token_side: f64,
    pub token_frames: Option<f64>,
    pub text_tokens: f64,
    pub passes: Option<f64>,
    pub denoising: f64,
    pub decoding: f64,
    pub decoding_each_frame: f64,
    pub decodes_in_fp32: bool,
    pub tile: Option<f64>,
    pub tile_frames: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Family {
    #[default]
    Language,
    Experts,
    VisionLanguage,
    Encoder,
    Vision,
    Speech,
    Diffusion,
}

/// How a layer is built, as far as that changes what it keeps for the backward pass.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Block {
    #[default]
    Llama,
    Qwen3,
    Gemma,
    Gemma2,
    Gemma3,
    Gpt2,
    Plain,
}

/// An entry of the table, with what `build.rs` took out of it so that it need not be parsed to be found.
struct Listed {
    names: &'static [&'static str],
    family: Family,
    parameters: f64,
    toml: &'static str,
}

const TABLE: &[Listed] = include!(concat!(env!("OUT_DIR"), "/models.rs"));

impl Listed {
    fn read(&self) -> Option<Model> {
        let model = toml::from_str::<Model>(self.toml);
        debug_assert!(model.is_ok(), "{:?}", model.as_ref().err());
        Some(Model { family: self.family, ..model.ok()? })
    }
}

/// The entries of one family, the nearest in size first.
fn by_nearness(family: Family, parameters: f64) -> impl Iterator<Item = Model> {
    let distance = |own: &&Listed| (own.parameters / parameters).ln().abs();
    let all = TABLE.iter().filter(|own| own.family == family);
    all.sorted_by(|a, b| distance(a).total_cmp(&distance(b))).filter_map(Listed::read)
}

impl Model {
    /// A language model of this many weights, with the proportions of the nearest one known.
    pub fn of_size(parameters: f64) -> Option<Self> {
        let is_usual = |model: &Self| model.style == Block::Llama && model.cache.is_empty() && model.squares == 0.0;
        let nearest = by_nearness(Family::Language, parameters).find(is_usual)?;
        let layers = nearest.layers * parameters / nearest.parameters;
        Some(Self { parameters, layers, stored: None, tuple_cache: false, context: None, ..nearest })
    }

    /// The pipeline whose denoiser has this many weights.
    #[cfg(feature = "cli")]
    pub fn of_denoiser(parameters: f64) -> Option<Self> {
        const SAME: f64 = 0.002;
        by_nearness(Family::Diffusion, parameters).next().filter(|own| (own.parameters / parameters - 1.0).abs() < SAME)
    }

    pub fn predicts_tokens(&self) -> bool {
        matches!(self.family, Family::Language | Family::Experts | Family::VisionLanguage)
    }

    pub fn is_gated(&self) -> bool {
        !matches!(self.style, Block::Gpt2 | Block::Plain)
    }

    pub fn head_size(&self) -> f64 {
        self.head_size.unwrap_or(self.hidden / self.heads.max(1.0))
    }

    pub fn kv_heads(&self) -> f64 {
        self.kv_heads.unwrap_or(self.heads)
    }

    /// The width of all the queries.
    pub fn query_width(&self) -> f64 {
        self.heads * self.head_size()
    }

    /// The width of all the keys, and so of the values.
    pub fn key_width(&self) -> f64 {
        self.kv_heads() * self.head_size()
    }

    /// The width of the feed-forward layers that one token passes through.
    pub fn active_ffn(&self) -> f64 {
        self.ffn * self.active_experts.max(1.0) + self.shared_ffn
    }

    fn ffn_matrices(&self) -> f64 {
        if self.is_gated() { 3.0 } else { 2.0 }
    }

    pub fn expert_weights(&self) -> f64 {
        (self.layers - self.dense_layers) * self.hidden * self.ffn * self.experts * self.ffn_matrices()
    }

    pub fn attention_weights(&self) -> f64 {
        self.layers * self.hidden * (2.0 * (self.query_width() + self.key_width()) + self.squares * self.hidden)
    }

    /// The weights in the layers' matrices.
    pub fn matrix_weights(&self) -> f64 {
        let usual = (self.ffn * self.experts.max(1.0) + self.shared_ffn) * self.ffn_matrices() + self.experts;
        let dense = self.dense_ffn * self.ffn_matrices();
        let feed_forward = self.hidden * ((self.layers - self.dense_layers) * usual + self.dense_layers * dense);
        (self.attention_weights() + feed_forward) / if self.shares_layers { self.layers } else { 1.0 }
    }

    /// The weights that the dimensions add up to.
    pub fn counted_weights(&self) -> f64 {
        let rows = self.vocabulary * if self.tied { 1.0 } else { 2.0 } + self.positions;
        self.matrix_weights() + rows * self.hidden + self.beside
    }

    pub fn cache_layers(&self) -> Vec<CacheLayers> {
        match &self.cache[..] {
            _ if !self.predicts_tokens() => Vec::new(),
            [] => vec![CacheLayers { layers: self.layers, ..CacheLayers::default() }],
            listed => listed.to_vec(),
        }
    }

    /// The most tokens that it was built for.
    pub fn longest(&self) -> Option<f64> {
        self.context.or((self.positions > 0.0 && self.family != Family::Vision).then_some(self.positions))
    }
}

impl Weights {
    pub fn total(&self) -> f64 {
        self.layers + self.embedding + self.head + self.beside
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entrys_dimensions_add_up_to_its_published_count() {
        let stacks: Vec<_> = TABLE.iter().map(|own| own.read().unwrap()).filter(|model| model.layers > 0.0).collect();
        assert!(stacks.len() >= 500);
        for model in stacks {
            assert!((model.counted_weights() / model.parameters - 1.0).abs() <= 0.03, "{:?}", model.names);
            assert!(model.cache.iter().map(|own| own.layers).sum::<f64>() <= 2.0 * model.layers, "{:?}", model.names);
        }
    }
}
