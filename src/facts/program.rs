use super::bytes::Bytes;
use super::shape::Shape;
use super::span::{Located, Span};

/// The memory plan of one compiled XLA program.
#[derive(Debug, Clone, Default)]
pub struct Program {
    pub span: Span,
    pub parameters: Option<Located<Bytes>>,
    pub constants: Option<Located<Bytes>>,
    pub outputs: Option<Located<Bytes>>,
    /// Scratch space, requested as one block.
    pub temp: Option<Located<Bytes>>,
    pub total: Option<Located<Bytes>>,
}

/// One of a program's largest arrays.
#[derive(Debug, Clone, Default)]
pub struct Buffer {
    /// Its shape where that is printed, else its size.
    pub span: Span,
    /// Its place in the dump's list, by which the same dump is known when it is printed again.
    pub ordinal: Option<u64>,
    pub size: Bytes,
    /// On a TPU, the size before tiling pads it.
    pub unpadded: Option<Bytes>,
    /// `None` for a tuple, which holds only pointers.
    pub shape: Option<Shape>,
    pub operator: Option<Located<String>>,
    pub source_file: Option<Located<String>>,
    pub source_line: Option<u64>,
    pub label: Option<String>,
    pub is_parameter: bool,
}

/// XLA's warning that a program does not fit under its budget.
#[derive(Debug, Clone, Copy)]
pub struct Rematerialization {
    pub span: Span,
    /// 95% of the pool less arguments and outputs, so it can be negative.
    pub budget: i64,
    pub peak: Bytes,
}
