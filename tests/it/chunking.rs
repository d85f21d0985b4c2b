//! How a log is cut into pieces, by its writer or by the scanner, changes no answer.
//! The sizes are those of docs/performance.md.

use oomdoc::report::Report;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::properties::{fed, log};
use crate::strict::{cases, count_checks};
use crate::support::{FULL_CARD, crash, read};

const BLOCK: usize = 32 << 10;
const HEAD: usize = 112 * BLOCK;
const TAIL: usize = 16 * BLOCK;
const LINE: &str = "fetched one more shard of the data set from the store, as usual\n";

/// Exactly so many bytes of whole lines that tell nothing.
fn chatter(bytes: usize) -> String {
    "\n".repeat(bytes % LINE.len()) + &LINE.repeat(bytes / LINE.len())
}

/// Takes the sizes in turn, again and again.
fn pieces<'a>(mut log: &'a [u8], sizes: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
    sizes.iter().cycle().map_while(move |size| log.split_off(..log.len().min(*size)).filter(|own| !own.is_empty()))
}

fn sizes() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop_oneof![4 => 1..300usize, 1 => BLOCK - 1..=BLOCK + 1, 1 => 1..3 * BLOCK], 1..4)
}

fn lines_and_fixes(report: &Report, lines_before: usize) -> (Vec<u64>, Vec<&str>) {
    let finding = &report.findings[0];
    let lines = finding.evidence.iter().map(|item| item.line - lines_before as u64).collect();
    (lines, finding.fixes.iter().map(|fix| fix.apply.as_str()).collect())
}

#[test]
fn any_chunking_of_a_log_that_crosses_a_block_gives_the_same_report() {
    let diagnosed = count_checks(64, (log(), any::<Index>(), sizes()), |(log, seam, sizes)| {
        let before = chatter(BLOCK - seam.index(log.len()) % BLOCK);
        let log = [before.as_bytes(), &log].concat();
        let whole = fed([&log]);
        prop_assert_eq!(&fed(pieces(&log, &sizes)), &whole);
        Ok(u32::from(!whole.findings.is_empty()))
    });
    assert!(diagnosed > 32, "{diagnosed}");
}

proptest! {
    #![proptest_config(cases(3))]

    #[test]
    fn a_crash_across_a_seam_is_found_on_either_side_of_each_limit(cut in 1..FULL_CARD.len(), sizes in sizes()) {
        let log = crash("$ python train.py --batch-size 64");
        let (alone, into_log) = (fed([&log]), log.find(FULL_CARD).unwrap() + cut);
        // The seam in the message, the length of the log, and whether some of that is only searched.
        for (seam, length, is_too_long) in [
            (BLOCK, 2 * BLOCK, false),
            (HEAD, HEAD + TAIL, false),
            (BLOCK, HEAD + TAIL + 1, true),
            (HEAD, HEAD + 2 * TAIL, true),
            (HEAD + 8 * BLOCK, HEAD + 2 * TAIL, true),
            (HEAD + TAIL, HEAD + 2 * TAIL, true),
        ] {
            let before = chatter(seam - into_log);
            let long = format!("{before}{log}{}", chatter(length - before.len() - log.len()));
            let report = fed(pieces(long.as_bytes(), &sizes));
            prop_assert_eq!(&report, &read(&long, Default::default()), "{} of {}", seam, length);
            prop_assert_eq!(report.notices.concat().contains("All of it was searched"), is_too_long, "{}", length);
            prop_assert_eq!(&report.findings[0].memory, &alone.findings[0].memory);
            prop_assert_eq!(lines_and_fixes(&report, before.lines().count()), lines_and_fixes(&alone, 0));
        }
    }
}
