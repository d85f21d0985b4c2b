//! The ways in which weights are quantised.

use std::fmt;

use serde::Deserialize;

use crate::catalog::words::cut;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// The two of bitsandbytes.
    Nf4,
    Int8,
    Awq,
    /// GPTQ and its like.
    Int4,
    Fp8,
    /// Only the experts are quantised.
    Mxfp4,
    Nvfp4,
    #[serde(skip)]
    Gguf(&'static GgufType),
}

/// One of llama-quantize's mixes, in bits for each weight.
#[derive(Debug, PartialEq)]
pub struct GgufType {
    pub name: &'static str,
    pub layers: f64,
    pub embedding: f64,
    pub head: f64,
}

const fn mix(name: &'static str, layers: f64, embedding: f64, head: f64) -> GgufType {
    GgufType { name, layers, embedding, head }
}

const Q5_K: f64 = 5.5;
const Q6_K: f64 = 6.5625;

/// The layers' figures follow from the sizes that llama-quantize lists for Llama 3 8B. A name stands before those
/// that it begins with.
const GGUF_TYPES: &[GgufType] = &[
    // Unsloth's, from the sizes of its files for Qwen3 32B.
    mix("Q8_K_XL", 9.4, 16.0, 16.0),
    mix("Q6_K_XL", 7.05, 8.5, 8.5),
    mix("Q5_K_XL", 5.65, Q5_K, Q6_K),
    mix("Q4_K_XL", 4.85, 4.5, Q6_K),
    mix("Q3_K_XL", 3.95, 4.5, Q6_K),
    mix("Q2_K_XL", 3.0, 4.5, Q6_K),
    mix("Q4_K_S", 4.55, 4.5, Q6_K),
    mix("Q4_K_M", 4.8, 4.5, Q6_K),
    mix("Q4_K", 4.8, 4.5, Q6_K),
    mix("Q8_0", 8.5, 8.5, 8.5),
    mix("Q6_K", Q6_K, Q6_K, Q6_K),
    mix("Q5_K_S", Q5_K, Q5_K, Q6_K),
    mix("Q5_K_M", 5.65, Q5_K, Q6_K),
    mix("Q5_K", 5.65, Q5_K, Q6_K),
    mix("Q5_1", 6.0, 6.0, Q6_K),
    mix("Q5_0", 5.5, 5.5, Q6_K),
    mix("Q4_1", 5.0, 5.0, Q6_K),
    mix("Q4_0", 4.5, 4.5, Q6_K),
    mix("Q3_K_S", 3.44, 3.44, Q6_K),
    mix("Q3_K_L", 4.21, 3.44, Q6_K),
    mix("Q3_K_M", 3.85, 3.44, Q6_K),
    mix("Q3_K", 3.85, 3.44, Q6_K),
    mix("Q2_K", 2.95, 2.63, Q6_K),
    mix("IQ4_NL", 4.53, 4.5, Q6_K),
    mix("IQ4_XS", 4.29, 4.25, Q6_K),
    mix("IQ3_M", 3.66, 3.44, Q6_K),
    mix("IQ3_S", 3.46, 3.44, Q6_K),
    mix("IQ3_XS", 3.3, 3.44, Q6_K),
    mix("IQ3_XXS", 3.06, 3.44, Q5_K),
    mix("IQ2_M", 2.7, 3.44, Q5_K),
    mix("IQ2_S", 2.5, 3.44, Q5_K),
    mix("IQ2_XS", 2.38, 2.63, Q5_K),
    mix("IQ2_XXS", 2.14, 2.63, Q5_K),
    mix("IQ1_M", 1.85, 2.63, Q5_K),
    mix("IQ1_S", 1.68, 2.63, Q5_K),
];

/// Runs of whole words, the most telling first.
const WORDS: [(Format, &[&str]); 8] = [
    (Format::Mxfp4, &["mxfp 4"]),
    (Format::Nvfp4, &["nvfp 4", "modelopt fp 4"]),
    (Format::Fp8, &["fp 8", "w 8 a 8", "w 8 a 16", "gptq int 8", "gptq 8 bit", "awq 8 bit"]),
    (Format::Awq, &["awq"]),
    (Format::Int4, &["gptq", "w 4", "autoround"]),
    (Format::Int8, &["8 bit", "int 8"]),
    (Format::Nf4, &["4 bit", "nf 4", "fp 4", "qlora", "bitsandbytes"]),
    (Format::Int4, &["int 4"]),
];

impl Format {
    /// The one that a setting's value or a checkpoint's name speaks of.
    pub fn named(text: &str) -> Option<Self> {
        let words = format!(" {} ", cut(&text.to_ascii_lowercase()));
        let holds = |run: &str| words.contains(&format!(" {run} "));
        let gguf = GGUF_TYPES.iter().find(|own| holds(&cut(&own.name.to_ascii_lowercase()))).map(Self::Gguf);
        gguf.or_else(|| WORDS.iter().find(|(_, runs)| runs.iter().any(|run| holds(run))).map(|(format, _)| *format))
    }

    /// The mix that comes nearest to this many bytes for each weight; none for a file that is not quantised.
    #[cfg(feature = "cli")]
    pub fn nearest_gguf(bytes_each: f64) -> Option<Self> {
        let distance = |mix: &&GgufType| (mix.layers / 8.0 - bytes_each).abs();
        GGUF_TYPES
            .iter()
            .filter(|mix| !mix.name.ends_with("XL"))
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .filter(|_| bytes_each < 1.5)
            .map(Self::Gguf)
    }

    /// With its share of its block's scale.
    pub fn bytes_each(self) -> f64 {
        match self {
            Self::Nf4 | Self::Mxfp4 => 0.53125,
            Self::Awq | Self::Int4 => 0.52,
            Self::Nvfp4 => 0.5625,
            Self::Int8 | Self::Fp8 => 1.0,
            Self::Gguf(own) => own.layers / 8.0,
        }
    }

    pub fn is_of_bitsandbytes(self) -> bool {
        matches!(self, Self::Nf4 | Self::Int8)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nf4 => "nf4",
            Self::Int8 => "int8",
            Self::Awq => "awq",
            Self::Int4 => "gptq",
            Self::Fp8 => "fp8",
            Self::Mxfp4 => "MXFP4",
            Self::Nvfp4 => "NVFP4",
            Self::Gguf(own) => own.name,
        })
    }
}
