//! The part of the pickle machine that makes plain data. It can call nothing, and nothing in it recurses.
//!
//! A pickler fills a container before it puts it in another, so each becomes a small value as it is filled, and
//! whatever the memo shares stays shared.

use std::io::Read;

use super::records::{Recording, Records, Value};
use super::{MAX_SIZE, Refusal};

const PIECE: usize = 256 << 10;
/// The names of C++ templates run to some thousands of bytes.
const MAX_TEXT: usize = 1 << 20;
/// A pickler adds to a list a thousand at a time, and a snapshot is six containers deep.
const MAX_STACK: usize = 1 << 20;
const MAX_MARKS: usize = 64;
/// What a file may hold beside its records, and for each of them. Real ones take up to 500 bytes for each.
const BYTES_BESIDE: u64 = 8 << 20;
const BYTES_FOR_A_RECORD: u64 = 64 << 10;
/// No real record is shorter.
const LEAST_RECORD: u64 = 20;
/// Each entry of the memo is an object that was written out.
const BYTES_FOR_AN_OBJECT: u64 = 6;
const BROKEN: Refusal = Refusal::Damaged("its instructions do not fit together");

// Python's own names for them, from `pickletools`.
const PROTO: u8 = 0x80;
const FRAME: u8 = 0x95;
const STOP: u8 = b'.';
const MARK: u8 = b'(';
const MEMOIZE: u8 = 0x94;
const BINPUT: u8 = b'q';
const LONG_BINPUT: u8 = b'r';
const BINGET: u8 = b'h';
const LONG_BINGET: u8 = b'j';
const EMPTY_DICT: u8 = b'}';
const SETITEM: u8 = b's';
const SETITEMS: u8 = b'u';
const EMPTY_LIST: u8 = b']';
const APPEND: u8 = b'a';
const APPENDS: u8 = b'e';
const EMPTY_TUPLE: u8 = b')';
const TUPLE: u8 = b't';
const TUPLE1: u8 = 0x85;
const TUPLE3: u8 = 0x87;
const SHORT_BINUNICODE: u8 = 0x8c;
const BINUNICODE: u8 = b'X';
const BININT: u8 = b'J';
const BININT1: u8 = b'K';
const BININT2: u8 = b'M';
const LONG1: u8 = 0x8a;
const BINFLOAT: u8 = b'G';
const NEWTRUE: u8 = 0x88;
const NEWFALSE: u8 = 0x89;
const NONE: u8 = b'N';
/// GLOBAL, INST, OBJ, REDUCE, BUILD, PERSID, BINPERSID, NEWOBJ, EXT1, EXT2, EXT4, NEWOBJ_EX and STACK_GLOBAL.
const NAME_OR_CALL_CODE: &[u8] = b"cioRbPQ\x81\x82\x83\x84\x92\x93";

pub fn read(stream: &mut dyn Read) -> Result<Recording, Refusal> {
    let mut input = Input { stream, buffer: Vec::new(), at: 0, total: 0 };
    let mut machine = Machine::default();
    let mut checked = 0;
    while machine.step(&mut input)? {
        machine.recall_run(&mut input);
        if checked != input.total {
            checked = input.total;
            machine.check_growth(checked)?;
        }
    }
    // An archive's checksum comes after its last byte.
    input.fill()?;
    let top = machine.stack.pop().ok_or(BROKEN)?;
    drop(machine.memo);
    machine.records.finish(top, input.total)
}

/// Tells from its two ends that a large file is not whole, or too large, which saves reading all of it first.
#[cfg(feature = "cli")]
pub fn check_ends(file: &mut (impl Read + std::io::Seek), length: u64) -> Result<(), Refusal> {
    if length <= BYTES_BESIDE {
        return Ok(());
    }
    let (mut head, mut tail) = ([0; 3], [0; 4]);
    file.read_exact(&mut head)?;
    file.seek(std::io::SeekFrom::End(-4))?;
    file.read_exact(&mut tail)?;
    file.rewind()?;
    match head {
        [PROTO, _, FRAME] if length > MAX_SIZE.0 => Err(Refusal::TooLarge(MAX_SIZE)),
        // PyTorch pads the pickle of its page with zeros.
        [PROTO, _, FRAME] if tail.iter().rfind(|byte| **byte != 0) != Some(&STOP) => Err(Refusal::CutShort),
        _ => Ok(()),
    }
}

struct Input<'a> {
    stream: &'a mut dyn Read,
    buffer: Vec<u8>,
    at: usize,
    total: u64,
}

impl Input<'_> {
    #[inline(always)]
    fn bytes(&mut self, count: usize) -> Result<&[u8], Refusal> {
        while self.buffer.len() - self.at < count {
            if self.fill()? == 0 {
                return Err(Refusal::CutShort);
            }
        }
        self.at += count;
        Ok(&self.buffer[self.at - count..self.at])
    }

    #[inline(always)]
    fn number<const BYTES: usize>(&mut self) -> Result<u64, Refusal> {
        let mut wide = [0; 8];
        wide[..BYTES].copy_from_slice(self.bytes(BYTES)?);
        Ok(u64::from_le_bytes(wide))
    }

    #[cold]
    fn fill(&mut self) -> Result<usize, Refusal> {
        self.buffer.drain(..std::mem::take(&mut self.at));
        self.buffer.reserve(PIECE);
        let count = self.stream.take(PIECE as u64).read_to_end(&mut self.buffer)?;
        self.total += count as u64;
        Ok(count)
    }
}

#[derive(Default)]
struct Machine {
    stack: Vec<Value>,
    marks: Vec<usize>,
    memo: Vec<Value>,
    records: Records,
}

impl Machine {
    /// False at the end.
    #[inline(always)]
    fn step(&mut self, input: &mut Input<'_>) -> Result<bool, Refusal> {
        let value = match input.number::<1>()? as u8 {
            BINGET => self.recalled(input.number::<1>()?)?,
            LONG_BINGET => self.recalled(input.number::<4>()?)?,
            BININT1 => Value::Number(input.number::<1>()?),
            BININT2 => Value::Number(input.number::<2>()?),
            BININT => u64::try_from(input.number::<4>()? as i32).map_or(Value::Other, Value::Number),
            LONG1 => long(input.number::<1>().and_then(|length| input.bytes(length as usize))?),
            SHORT_BINUNICODE => self.text(input.number::<1>()?, input)?,
            BINUNICODE => self.text(input.number::<4>()?, input)?,
            EMPTY_DICT | EMPTY_LIST => Value::Empty(None),
            code @ (NEWFALSE | NEWTRUE) => Value::Number((code == NEWTRUE).into()),
            NONE | EMPTY_TUPLE => Value::Other,
            BINFLOAT => input.bytes(8).map(|_| Value::Other)?,
            STOP => return Ok(false),
            code => return self.arrange(code, input).map(|()| true),
        };
        self.stack.push(value);
        Ok(true)
    }

    /// Most of a snapshot is runs of frames from the memo, so those have a loop of their own.
    #[inline(always)]
    fn recall_run(&mut self, input: &mut Input<'_>) {
        let mut rest = &input.buffer[input.at..];
        loop {
            let (index, after) = match rest {
                [BINGET, index, after @ ..] => (u32::from(*index), after),
                [LONG_BINGET, a, b, c, d, after @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), after),
                _ => break,
            };
            let Some(value) = self.memo.get(index as usize) else { break };
            self.stack.push(*value);
            rest = after;
        }
        input.at = input.buffer.len() - rest.len();
    }

    /// The instructions that work on what is there already.
    #[inline(always)]
    fn arrange(&mut self, code: u8, input: &mut Input<'_>) -> Result<(), Refusal> {
        let last = |count: usize| self.stack.len().checked_sub(count);
        match code {
            MEMOIZE => self.remember(self.memo.len() as u64),
            BINPUT => self.remember(input.number::<1>()?),
            LONG_BINPUT => self.remember(input.number::<4>()?),
            MARK if self.marks.len() == MAX_MARKS => Err(Refusal::Damaged("it is nested too deeply")),
            MARK => {
                self.marks.push(self.stack.len());
                Ok(())
            }
            SETITEM => self.fill(last(2), Records::dict),
            APPEND => self.fill(last(1), Records::list),
            TUPLE1..=TUPLE3 => self.tuple(last(usize::from(code - TUPLE1) + 1)),
            SETITEMS | APPENDS | TUPLE => {
                let mark = self.marks.pop();
                match code {
                    SETITEMS => self.fill(mark, Records::dict),
                    APPENDS => self.fill(mark, Records::list),
                    _ => self.tuple(mark),
                }
            }
            PROTO => input.bytes(1).map(drop),
            FRAME => input.bytes(8).map(drop),
            _ if NAME_OR_CALL_CODE.contains(&code) => Err(Refusal::Code),
            _ => Err(self.foreign("it has an instruction that no snapshot has")),
        }
    }

    #[inline(always)]
    fn recalled(&self, index: u64) -> Result<Value, Refusal> {
        match self.memo.get(index as usize) {
            Some(value) => Ok(*value),
            None => Err(BROKEN),
        }
    }

    fn remember(&mut self, index: u64) -> Result<(), Refusal> {
        let Some(top) = self.stack.last_mut().filter(|_| index == self.memo.len() as u64) else { return Err(BROKEN) };
        if let Value::Empty(place) = top {
            *place = Some(index as u32);
        }
        self.memo.push(*top);
        Ok(())
    }

    fn text(&mut self, length: u64, input: &mut Input<'_>) -> Result<Value, Refusal> {
        if length > MAX_TEXT as u64 {
            return Err(self.foreign("it has a text of over a mebibyte"));
        }
        Ok(self.records.text(input.bytes(length as usize)?))
    }

    /// Puts the values from `start` on into the container below them.
    fn fill(
        &mut self,
        start: Option<usize>,
        add: impl Fn(&mut Records, Value, &[Value]) -> Result<Value, Refusal>,
    ) -> Result<(), Refusal> {
        let Some(([.., container], items)) = start.and_then(|start| self.stack.split_at_mut_checked(start)) else {
            return Err(BROKEN);
        };
        if matches!(container, Value::Empty(Some(_))) && items.contains(container) {
            return Err(Refusal::Damaged("it holds itself"));
        }
        let filled = add(&mut self.records, *container, items)?;
        if let Value::Empty(Some(place)) = std::mem::replace(container, filled) {
            self.memo[place as usize] = filled;
        }
        let count = items.len();
        self.stack.truncate(self.stack.len() - count);
        Ok(())
    }

    /// The one tuple that matters is a pool's id, which is all zeros for the common pool.
    fn tuple(&mut self, start: Option<usize>) -> Result<(), Refusal> {
        let start = start.filter(|start| *start <= self.stack.len()).ok_or(BROKEN)?;
        let is_zero = self.stack.drain(start..).all(|item| item == Value::Number(0));
        self.stack.push(Value::Number((!is_zero).into()));
        Ok(())
    }

    /// Stops a file that takes time or memory, and gives no records for them.
    fn check_growth(&self, bytes: u64) -> Result<(), Refusal> {
        if bytes > MAX_SIZE.0 {
            return Err(Refusal::TooLarge(MAX_SIZE));
        }
        let is_padded = bytes > BYTES_BESIDE + BYTES_FOR_A_RECORD * self.records.count()
            || bytes < LEAST_RECORD * self.records.count()
            || self.memo.len() as u64 > (BYTES_BESIDE + bytes) / BYTES_FOR_AN_OBJECT
            || self.stack.len() > MAX_STACK;
        if is_padded { Err(self.foreign("most of it is no part of a snapshot")) } else { Ok(()) }
    }

    fn foreign(&self, what: &'static str) -> Refusal {
        if self.records.count() == 0 { Refusal::OtherPickle } else { Refusal::Damaged(what) }
    }
}

/// No figure that is read is negative, or has over 64 bits.
fn long(bytes: &[u8]) -> Value {
    let (low, high) = bytes.split_at(bytes.len().min(8));
    if bytes.last().is_some_and(|last| *last >= 0x80) || high.iter().any(|byte| *byte != 0) {
        return Value::Other;
    }
    Value::Number(low.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
}
