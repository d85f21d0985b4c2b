//! What holds the memory. A missing figure widens a range or leaves an entry unknown, and stops nothing.

use super::Incident;
use crate::facts::Lever;
use crate::facts::{Bytes, Figure, Pool, Producer, Quantity, Shortage, Space, Span, Trouble};

/// A CUDA context and its libraries take up to this much, and on a small card up to this share.
const MOST_OVERHEAD: Bytes = Bytes::mib(2560);
const MOST_OVERHEAD_SHARE: f64 = 0.3;
/// A request above this share of the memory is itself the trouble, and not the last straw.
const LARGE_SHARE: f64 = 0.2;
/// Less idle memory than this share of the card is what any job has.
pub const MUCH_IDLE: f64 = 0.15;
/// With no capacity to compare with, a request of this size counts as large.
const LARGE_REQUEST: Bytes = Bytes::gib(2);

#[derive(Debug, Clone, Copy, Default)]
pub struct Ledger {
    pub capacity: Option<Figure>,
    pub request: Option<Figure>,
    /// The job's arrays.
    pub live: Option<Figure>,
    /// Reserved by the job's allocator, and unused.
    pub idle: Option<Figure>,
    /// Held in the job's process, outside its allocator.
    pub beside: Option<Figure>,
    /// Held by other processes.
    pub others: Option<Range>,
}

#[derive(Debug, Clone, Copy)]
pub struct Range {
    pub low: Bytes,
    pub high: Bytes,
    pub span: Option<Span>,
}

impl Range {
    pub fn is_exact(&self) -> bool {
        self.low == self.high
    }
}

impl Ledger {
    pub(super) fn of(incident: &Incident<'_>, shortage: &Shortage) -> Self {
        let figures = &shortage.figures;
        let idle = match shortage.producer.pool() {
            // In one region, whatever is not in use is idle.
            Pool::Region if shortage.producer == Producer::Tpu => figures.free.filter(|free| {
                shortage.trouble == Trouble::Refused
                    || figures.requested.is_some_and(|request| request.bytes <= free.bytes)
            }),
            Pool::Region => figures
                .allocated
                .zip(figures.limit)
                .map(|(live, limit)| Figure { bytes: limit.bytes - live.bytes, ..live }),
            _ => figures.idle,
        };
        Self {
            capacity: figures.capacity(),
            request: figures.requested,
            live: figures.allocated,
            idle,
            beside: figures
                .own
                .zip(figures.reserved())
                .map(|(own, reserved)| Figure { bytes: own.bytes - reserved, ..own }),
            others: others(incident, shortage).filter(|_| shortage.space == Space::Device),
        }
    }

    pub fn share(&self, bytes: Bytes) -> Option<f64> {
        bytes.share_of(self.capacity?.bytes)
    }
}

fn others(incident: &Incident<'_>, shortage: &Shortage) -> Option<Range> {
    let figures = &shortage.figures;
    let total = figures.total?.bytes;
    let exactly = |bytes, span| Range { low: bytes, high: bytes, span };
    let with_own_overhead =
        |high: Bytes, span| Range { low: high - MOST_OVERHEAD.min(total.times(MOST_OVERHEAD_SHARE)), high, span };
    let from_message = figures.free.and_then(|free| match (figures.own, figures.reserved()) {
        _ if shortage.trouble == Trouble::ShareTooLarge => Some(exactly(total - free.bytes, free.span)),
        (Some(own), _) => Some(exactly(total - free.bytes - own.bytes, free.span)),
        (None, reserved) if shortage.producer.pool() != Pool::Region => {
            // A pool that does not print its idle part may hold a good deal of it.
            let reserved = reserved?;
            let range = with_own_overhead(total - free.bytes - reserved, free.span);
            Some(if figures.idle.is_some() { range } else { Range { low: range.low - reserved, ..range } })
        }
        _ => None,
    });
    let at_start = || {
        incident.measure(Quantity::DeviceFreeAtStart).map(|free| exactly(total - Bytes(free.value), Some(free.span)))
    };
    // TensorFlow's pool is what was free when it started, unless a setting caps it.
    let beside_pool = || {
        let pool = figures
            .limit
            .filter(|_| shortage.producer.pool() == Pool::Region && incident.value(Lever::MemoryFraction).is_none())?;
        let range = with_own_overhead(total - pool.bytes, pool.span);
        Some(Range { low: range.low - total.times(0.25), ..range }).filter(|_| !pool.derived)
    };
    from_message.or_else(at_start).or_else(beside_pool)
}

impl Incident<'_> {
    pub fn requested(&self) -> Option<Bytes> {
        self.ledger.request.map(|request| request.bytes)
    }

    pub fn capacity(&self) -> Option<Bytes> {
        self.ledger.capacity.map(|capacity| capacity.bytes)
    }

    pub fn request_share(&self) -> Option<f64> {
        self.ledger.share(self.requested()?)
    }

    /// The share of the capacity that the job's live arrays fill.
    pub fn live_share(&self) -> Option<f64> {
        let from_map = || self.measure(Quantity::PoolFill).map(|percent| percent.value as f64 / 100.0);
        self.ledger.live.and_then(|live| self.ledger.share(live.bytes)).or_else(from_map)
    }

    /// The least share of the device that other processes hold.
    pub fn others_share(&self) -> Option<f64> {
        self.ledger.others?.low.share_of(self.shortage()?.figures.total?.bytes)
    }

    /// Whether the job's own arrays, with the one refused, take most of the memory.
    pub fn fills_memory(&self) -> bool {
        const MOST: f64 = 0.65;
        self.live_share().is_some_and(|live| live + self.request_share().unwrap_or(0.0) >= MOST)
    }

    /// Whether a full caching pool has next to no gaps, so that it has hardly freed an array yet.
    pub fn has_only_added(&self) -> bool {
        const NEXT_TO_NONE: f64 = 0.0005;
        let is_tight = self
            .ledger
            .idle
            .zip(self.ledger.live)
            .is_some_and(|(idle, live)| idle.bytes < live.bytes.times(NEXT_TO_NONE));
        is_tight && self.pool() == Pool::Caching && self.fills_memory() && !self.is_request_large()
    }

    /// Whether the job holds more than the card has, as Windows' driver lets it.
    pub fn has_spilled(&self) -> bool {
        let printed = self.shortage().and_then(|own| own.figures.total).filter(|total| total.span.is_some());
        self.pool() == Pool::Caching
            && printed.zip(self.ledger.live).is_some_and(|(total, live)| live.bytes > total.bytes)
    }

    /// Whether the request is large in itself.
    pub fn is_request_large(&self) -> bool {
        self.requested().is_some_and(|request| self.is_over(request, LARGE_SHARE))
    }

    /// Whether the request is so small that only what was there already can be the trouble.
    pub fn is_request_small(&self) -> bool {
        const SMALL_SHARE: f64 = 0.025;
        self.requested().is_some_and(|request| !self.is_over(request, SMALL_SHARE))
    }

    /// Whether `bytes` are this share of the capacity or, where that is unknown, of a small card's.
    pub fn is_over(&self, bytes: Bytes, share: f64) -> bool {
        bytes >= self.capacity().unwrap_or(LARGE_REQUEST.times(1.0 / LARGE_SHARE)).times(share)
    }

    /// Whether the other processes that the message lists look like ranks or workers of this same job.
    pub fn has_siblings(&self) -> bool {
        const PID_SPREAD: u64 = 200;
        const LEAST_HOLDING: Bytes = Bytes::mib(256);
        let Some(shortage) = self.shortage() else { return false };
        let others = || shortage.figures.others.iter().filter(|(_, held)| held.bytes >= LEAST_HOLDING);
        others().any(|(pid, _)| {
            let near = others().filter(|(other, _)| other.abs_diff(*pid) <= PID_SPREAD).count();
            near >= 2 && near * 4 >= others().count() * 3
        })
    }
}
