//! A dump of a device's memory to an account of it: PyTorch's allocator snapshot, or JAX's memory profile.
//! Knows nothing of causes.

mod account;
mod layout;
mod pickle;
mod pile;
mod profile;
mod projection;
mod records;
mod replay;
mod roles;
mod rounds;
mod stacks;
mod state;

use std::io::{self, Read};

#[cfg(feature = "cli")]
pub use pickle::check_ends;
pub use state::{Refused, State};

use crate::facts::Bytes;
use crate::input::Dump;
use crate::report;

/// Of a pickle, once it is decompressed.
pub const MAX_SIZE: Bytes = Bytes::gib(8);

pub struct Snapshot {
    pub account: report::Snapshot,
    /// At the refusal or, with none, at the dump. A profile has too little for one.
    pub state: Option<State>,
}

/// Why a file is not read.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it is a pickle that names a class or a function, which no allocator snapshot does")]
    Code,
    #[error("it is a pickle, and not a PyTorch allocator snapshot")]
    OtherPickle,
    #[error("it is a profile, and not one of JAX's device memory")]
    OtherProfile,
    #[error("the snapshot is cut short")]
    CutShort,
    #[error("the snapshot is damaged: {0}")]
    Damaged(&'static str),
    #[error("it is over {0}, the most that is read of its kind")]
    TooLarge(Bytes),
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::CutShort } else { Self::Io(error) }
    }
}

pub fn read(name: &str, form: Dump, stream: &mut dyn Read) -> Result<Snapshot, Refusal> {
    let mut snapshot = match form {
        Dump::Pickle => of_recording(&pickle::read(stream)?),
        Dump::Profile => Snapshot { account: profile::read(stream)?, state: None },
    };
    name.clone_into(&mut snapshot.account.source);
    Ok(snapshot)
}

fn of_recording(recording: &records::Recording) -> Snapshot {
    let mut replay = replay::Replay::of_the_telling_device(recording);
    let sites = stacks::Sites::of(&recording.stacks, &mut replay);
    let rounds = rounds::Rounds::of(&replay, &sites);
    let history = roles::History { replay: &replay, sites: &sites, rounds: &rounds };
    let pile = pile::at(history, replay.judged_at());
    let segments = layout::at(&replay, replay.failure.map_or_else(|| replay.peak(), |failure| failure.moment));
    Snapshot {
        account: account::of(history, pile.as_ref(), &segments),
        state: Some(State::of(recording, history, pile.as_ref(), &segments)),
    }
}
