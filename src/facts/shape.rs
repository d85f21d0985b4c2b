use std::fmt;

use super::bytes::Bytes;

/// An element type, under the name that its producer gave it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dtype {
    pub name: String,
    pub bits: u64,
}

/// The shape of one array.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shape {
    pub dtype: Dtype,
    pub dims: Vec<u64>,
}

impl Shape {
    pub fn bytes(&self) -> Bytes {
        let bits = self.dims.iter().fold(u128::from(self.dtype.bits), |bits, &dim| bits.saturating_mul(dim.into()));
        Bytes(bits.div_ceil(8).try_into().unwrap_or(u64::MAX))
    }

    /// The axes longer than 1; `pmap` and vectorised environments add others.
    pub fn axes(&self) -> impl Iterator<Item = u64> + '_ {
        self.dims.iter().copied().filter(|&dim| dim > 1)
    }

    /// The longest axis that occurs twice, as in attention scores or a distance matrix.
    pub fn repeated_axis(&self) -> Option<u64> {
        self.axes().filter(|&dim| self.axes().filter(|&other| other == dim).count() > 1).max()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dims: Vec<_> = self.dims.iter().map(u64::to_string).collect();
        write!(f, "{}[{}]", self.dtype.name, dims.join(","))
    }
}
