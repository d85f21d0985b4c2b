use std::fmt;

/// An amount of memory. Arithmetic saturates, because logs print absurd figures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub const fn gib(count: u64) -> Self {
        Self(count << 30)
    }

    /// This amount as a share of `whole`; `None` when `whole` is zero.
    pub fn share_of(self, whole: Bytes) -> Option<f64> {
        (whole.0 > 0).then(|| self.0 as f64 / whole.0 as f64)
    }

    pub fn times(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor) as u64)
    }

    /// Whether the smaller of the two is at least this share of the larger.
    pub fn is_near(self, other: Bytes, share: f64) -> bool {
        self.min(other) >= self.max(other).times(share)
    }

    /// Whether two sizes can be of one card or machine. CUDA gives a few percent less than the driver or the box says.
    pub fn is_same_capacity(self, other: Bytes) -> bool {
        self.is_near(other, 0.9)
    }

    /// Whether two figures can be one amount, printed with different rounding.
    pub fn is_about(self, other: Bytes) -> bool {
        self.0.abs_diff(other.0) <= self.0.max(other.0) / 200
    }
}

impl std::ops::Add for Bytes {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl std::ops::Sub for Bytes {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl std::iter::Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self(0), |total, amount| total + amount)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match self.0.checked_ilog2().unwrap_or(0) / 10 {
            0 => write!(f, "{} B", self.0),
            power => write!(f, "{:.2} {}", self.0 as f64 / (1u64 << (10 * power)) as f64, UNITS[power as usize - 1]),
        }
    }
}

/// A count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_print_in_binary_units() {
        let printed = [0, 1023, 1024, 53_280_000_000, u64::MAX].map(|count| Bytes(count).to_string());
        assert_eq!(printed, ["0 B", "1023 B", "1.00 KiB", "49.62 GiB", "16.00 EiB"]);
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!([7, 1776, 30_000_000].map(grouped), ["7", "1,776", "30,000,000"]);
    }
}
