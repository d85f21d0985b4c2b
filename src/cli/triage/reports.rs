//! Each job's report as HTML, within the room that one page has.

use std::io::Write;

use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;
use maud::Markup;

use crate::render::html;
use crate::report::Report;

/// The first reports are plain HTML, which needs no script. Later ones are packed, and unpacked when they are opened.
const ROOM_FOR_PLAIN: usize = 2 << 20;
const ROOM_FOR_PACKED: usize = 16 << 20;
const PACK_LENGTH: usize = 1 << 20;

#[derive(Default)]
pub struct Reports {
    /// In the order in which `Summary` numbers the jobs.
    pub places: Vec<Place>,
    plain_length: usize,
    /// Each is a JSON array of HTML, in gzip and then Base64.
    packs: Vec<String>,
    unpacked: Vec<String>,
}

pub enum Place {
    Plain(Markup),
    Packed { pack: usize, item: usize },
    LeftOut,
}

impl Reports {
    /// The first job of a group has more room, so that a group has a report where no script may run.
    pub fn add(&mut self, report: &Report, is_first_of_a_group: bool) {
        let room = if is_first_of_a_group { 2 * ROOM_FOR_PLAIN } else { ROOM_FOR_PLAIN };
        let place = if self.plain_length < room {
            let body = html::body(report);
            self.plain_length += body.0.len();
            Place::Plain(body)
        } else if self.packs.iter().map(String::len).sum::<usize>() < ROOM_FOR_PACKED {
            self.unpacked.push(html::body(report).into_string());
            Place::Packed { pack: self.packs.len(), item: self.unpacked.len() - 1 }
        } else {
            Place::LeftOut
        };
        self.places.push(place);
        if self.unpacked.iter().map(String::len).sum::<usize>() >= PACK_LENGTH {
            self.packs.push(packed(&std::mem::take(&mut self.unpacked)));
        }
    }

    pub fn packs(&self) -> Vec<String> {
        self.packs.iter().cloned().chain((!self.unpacked.is_empty()).then(|| packed(&self.unpacked))).collect()
    }
}

/// Writing to memory cannot fail.
fn packed(reports: &[String]) -> String {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    let _ = gzip.write_all(&serde_json::to_vec(reports).unwrap_or_default());
    base64::prelude::BASE64_STANDARD.encode(gzip.finish().unwrap_or_default())
}
