use super::Rule;
use super::remedy::{Aim, Remedies};
use super::signal::Fact::{Holders, Message, Place};
use super::signal::{Evidence, Prior, Signal, at, holds, proves, shown};
use super::sizing::{has_simulator, if_shown, share_that_fits};
use crate::facts::Lever;
use crate::facts::{Activity, Bytes, Device, Pool, Sign, Trouble, Value};
use crate::job::{Incident, Range};
use crate::report::{Basis, Cause, Effect};

pub const RULE: Rule = Rule {
    cause: Cause::OtherProcess,
    page: include_str!("other_process.md"),
    applies: |it| it.is_on_device(),
    prior: Prior::even(0),
    signals: SIGNALS,
    cured_by: &[Lever::VisibleDevices],
    summary,
    condition: |_| "If nvidia-smi shows the GPU in use before the job starts",
    settle: "Run `nvidia-smi` just before the job starts, and pass its output with `--context`: it lists who holds the device.",
    resembles: &[Cause::AllocatorLimit, Cause::BatchSize],
    remedies,
};

/// A job that got less of the card than this has too little to give up.
const ROOM_TO_CUT: f64 = 0.25;

const SIGNALS: &[Signal] = &[
    proves("others-hold-much", |it| crowding(it, 0.35..1.1).filter(|_| !may_be_own_simulator(it))),
    Holders.hints(5, "others-hold-some", |it| crowding(it, 0.18..0.35).filter(|_| !may_be_own_simulator(it))),
    Holders.favours(-6, "others-hold-nothing", |it| {
        let is_alone = |others: Range| it.ledger.share(others.high) < Some(0.15);
        let has_one_card = it.job.facts.devices.len() <= 1;
        holds(it.ledger.others.is_some_and(is_alone) && it.ranks().is_empty() && has_one_card)
    }),
    Place.favours(6, "opening-the-device", |it| {
        at(
            it.failed_in(Activity::DeviceStart)
                .filter(|_| it.ledger.others.is_none() && it.ledger.live.is_none())?
                .span,
            "nothing of the job's is on the device yet",
        )
    }),
    Message.favours(4, "library-cannot-start", |it| {
        holds(
            matches!(it.trouble(), Some(Trouble::LibraryStart | Trouble::LibraryFault { at_start: true }))
                && it.progress.is_none(),
        )
    }),
    Message.favours(5, "pool-cannot-take-its-share", |it| {
        at(
            it.sign(Sign::PoolBackedOff).filter(|_| !it.is_request_large() && it.buffers.is_empty()),
            "the pool could not have its usual share",
        )
    }),
    // A pool takes most of what is free, and no card is this small.
    Holders.hints(6, "pool-is-tiny", |it| {
        let pool =
            it.shortage()?.figures.limit.filter(|pool| it.pool() == Pool::Region && pool.bytes < Bytes::mib(600))?;
        shown(pool.span, "all that was free when the job started").filter(|_| it.value(Lever::MemoryFraction).is_none())
    }),
    Holders.hints(6, "table-shows-it-crowded", |it| {
        // A table from after the start may show the job itself.
        let is_before = |device: &&Device| {
            device.span.is_none_or(|span| it.span.follows(span))
                && it.progress.is_none()
                && (it.ledger.others.is_none() || device.span.is_none())
        };
        // The job may have chosen any card of its own kind. Of those that oomdoc listed itself, the first is one.
        let devices = &it.job.facts.devices;
        let may_be_its = |device: &&Device| device.span.is_some() || device.name == devices[0].name;
        shown(
            devices.iter().filter(may_be_its).filter(is_before).find(|device| load(device) >= Some(0.4))?.span,
            "in use before the job",
        )
    }),
];

fn summary(it: &Incident<'_>) -> String {
    let held = it.ledger.others.zip(it.shortage().and_then(|shortage| shortage.figures.total));
    match held {
        Some((others, total)) if it.has_siblings() => {
            format!("Several processes of this job share one GPU: the others hold {} of {}", others.high, total.bytes)
        }
        Some((others, total)) => {
            format!("Something else holds the GPU: {} of {} is not this job's", others.high, total.bytes)
        }
        None => "The GPU was probably full before this job could use it".to_owned(),
    }
}

fn remedies<'a>(it: &Incident<'a>) -> Remedies<'a> {
    let largest = it.shortage().and_then(|shortage| shortage.figures.others.iter().max_by_key(|(_, held)| held.bytes));
    let stop = largest
        .map_or("nvidia-smi  # find who holds the memory, and stop what you no longer need".to_owned(), |(pid, _)| {
            format!("ps -o user,etime,cmd -p {pid}  # stop it if it is yours and idle")
        });
    let is_reading_checkpoint = it.doing(Activity::CheckpointLoad).is_some();
    Remedies::default()
        .when(it.shows(Sign::TestWorkers), |remedies| {
            remedies.aim(Lever::Processes, Aim::Scale(0.5, "the test workers share the card"))
        })
        .when(it.has_siblings() && is_reading_checkpoint, |remedies| remedies.switch(&[Lever::MapLocation]))
        .when(it.has_siblings() && !it.shows(Sign::TestWorkers), |remedies| remedies.switch(&[Lever::BindRank]))
        .aim(Lever::ServerShare, share_that_fits(it).filter(|_| it.others_share() < Some(0.5)))
        .aim(Lever::VisibleDevices, free_device(it))
        .aim(Lever::ServerShare, share_that_fits(it))
        .switch(&[Lever::Preallocation])
        .when(!it.has_siblings(), |remedies| remedies.act("Stop the other process", stop, Effect::None))
        .when(is_reading_checkpoint, |remedies| remedies.switch(&[Lever::MapLocation]))
        .when(it.pass().is_some() && it.live_share() >= Some(ROOM_TO_CUT), |remedies| {
            remedies.aim(
                Lever::BatchSize,
                if_shown(it, Lever::BatchSize, Aim::Scale(0.5, "to fit in what the others leave")),
            )
        })
        .useless(&[Lever::ExpandableSegments])
}

/// Fires if the others' least share is in this range, and the job would have gone on without them.
fn crowding(it: &Incident<'_>, shares: std::ops::Range<f64>) -> Option<Evidence> {
    let (figures, others) = (&it.shortage()?.figures, it.ledger.others?);
    let request = it.requested().unwrap_or_default();
    let would_fit = it.ledger.live.map_or(Bytes(0), |live| live.bytes) + request <= figures.total?.bytes;
    let is_refused_for_room = figures.free.is_none_or(|free| free.bytes < request.times(2.0).max(Bytes::mib(512)))
        || it.requested().is_none();
    holds(shares.contains(&it.others_share()?) && would_fit && is_refused_for_room)?;
    match figures.others.iter().max_by_key(|(_, held)| held.bytes) {
        Some((_, held)) if it.has_siblings() => {
            shown(held.span, format!("{} processes with near ids: ranks or workers on one GPU", figures.others.len()))
        }
        Some((pid, held)) => shown(held.span, format!("process {pid} holds the most")),
        None => shown(others.span, "too little is free for what this job holds"),
    }
}

/// A renderer in the job's own process looks like another process, unless the message lists them.
fn may_be_own_simulator(it: &Incident<'_>) -> bool {
    has_simulator(it) && it.ledger.others.is_some_and(|others| !others.is_exact())
}

fn load(device: &Device) -> Option<f64> {
    device.used?.share_of(device.total?)
}

/// The emptiest GPU in a table, if it is nearly empty and no smaller than the job's. With no table, the log cannot say
/// which is free.
fn free_device(it: &Incident<'_>) -> Option<Aim> {
    let devices = &it.job.facts.devices;
    let own = it.shortage().and_then(|shortage| shortage.figures.total).map(|total| total.bytes.times(0.9));
    let is_free =
        |device: &&Device| devices.len() > 1 && load(device).is_some_and(|load| load < 0.15) && device.total >= own;
    let free = devices.iter().filter(is_free).min_by_key(|device| device.used);
    let exactly = |value, index| Aim::Exactly(value, Basis::Computed, format!("GPU {index} is nearly empty"));
    // CUDA numbers cards of several kinds in an order of its own.
    if devices.iter().all(|device| device.name == devices[0].name) {
        return Some(
            free.and_then(|free| free.index).map_or(Aim::Switch, |index| exactly(Value::Integer(index as i64), index)),
        );
    }
    Some(exactly(Value::Text(free?.id.clone()?), free?.index?))
}
