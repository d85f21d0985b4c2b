//! The files that a log's frames, its command and its own words name.

use std::ops::Range;

use itertools::Itertools;
use memchr::memmem;

use super::arguments::{Arguments, Extent};
use super::store::{folder_of, joined};
use super::{Leads, Reader};
use crate::facts::{Frame, range_in};

const MAX_FRAMES: usize = 48;
const MAX_CONFIGS: usize = 4;

/// A frame of the job's own code, in the project.
pub struct Place {
    pub file: usize,
    pub function: String,
    /// The bytes of its line. `None` if the file has changed, and the frame's code is no longer there.
    pub line: Option<Range<usize>>,
}

/// The frames of the last failure, outermost first. A file that holds none of its echoed lines is another's.
pub fn frames(reader: &mut Reader<'_>, leads: &Leads<'_>) -> Vec<Place> {
    let failure = leads.facts.events.last().map(|event| event.span);
    let traces = leads.facts.traces.iter().filter(|trace| trace.frames.iter().any(Frame::is_users));
    let Some(trace) = traces.min_by_key(|trace| failure.map_or(0, |at| at.line.abs_diff(trace.end.line))) else {
        return Vec::new();
    };
    let own = trace.frames.iter().filter(|frame| frame.is_users()).take(MAX_FRAMES).collect_vec();
    let log_folders = log_folders(reader, leads);
    let folders = log_folders.iter().map(String::as_str).collect_vec();
    let place = |frame: &&Frame| {
        let echoed = own
            .iter()
            .filter(|other| other.file == frame.file && frame.file.ends_with(".py"))
            .map(|other| other.code.trim());
        let echoed = echoed.filter(|code| !code.is_empty()).collect_vec();
        let is_it = |text: &str| echoed.is_empty() || echoed.iter().any(|code| text.contains(code));
        let located = reader.store.open_local(&frame.file);
        let file = located
            .filter(|file| is_it(reader.store.text(*file)))
            .or_else(|| reader.store.open_by_ending(&frame.file, &folders, is_it))?;
        let text = reader.store.text(file);
        reader.store.allowance.spend(text.len());
        let lines = text.lines().zip(1..).filter(|(line, _)| line.contains(frame.code.trim()));
        let nearest = lines.min_by_key(|(_, number): &(_, u64)| number.abs_diff(frame.line.unwrap_or(0)));
        let line = nearest.map(|(line, _)| range_in(text, line));
        Some(Place { file, function: frame.function.clone(), line })
    };
    own.iter().filter_map(place).collect()
}

/// The project's root and each folder above a log, where the job may have been started.
fn log_folders(reader: &Reader<'_>, leads: &Leads<'_>) -> Vec<String> {
    let logs = leads.logs.iter().filter_map(|log| reader.store.source?.locate(log)).take(1).collect_vec();
    let above = logs.iter().flat_map(|log| {
        std::iter::successors(Some(folder_of(log)), |folder| (!folder.is_empty()).then(|| folder_of(folder)))
    });
    [reader.folder.as_str(), ""].into_iter().chain(above).unique().map(str::to_owned).collect()
}

/// The last command that starts a script, or gives it overrides.
pub fn logged_arguments(leads: &Leads<'_>) -> Option<Arguments> {
    let commands = || leads.facts.commands.iter().filter(|command| !command.is_wrapper());
    // Of those that are known from outside, the last is the script's own.
    let command = commands().rfind(|command| command.span.is_none()).or_else(|| commands().next_back())?;
    let extent = match command.argv.first() {
        Some(program) if program.is_empty() => Extent::Overrides,
        _ if command.is_inexact || command.holds_code() => Extent::Unknown,
        _ => Extent::Whole,
    };
    Some(Arguments::of_texts(command.argv.iter().cloned(), extent))
}

/// The file that the job was started with.
pub fn script(reader: &mut Reader<'_>, arguments: Option<&Arguments>, frames: &[Place]) -> Option<usize> {
    let paths = arguments.map(Arguments::script_paths).unwrap_or_default();
    let mut typed = paths.iter().filter_map(|path| reader.open_typed(path));
    frames
        .iter()
        .find(|place| place.function == "<module>")
        .map(|place| place.file)
        .or_else(|| typed.next())
        .or(frames.first().map(|place| place.file))
}

/// The configs that the log names, the last named first. A JSON file that it names is more often data.
pub fn named_configs(reader: &mut Reader<'_>, leads: &Leads<'_>, script: Option<usize>) -> Vec<usize> {
    let is_path_letter = |letter: char| letter.is_alphanumeric() || "/\\._-".contains(letter);
    let paths = leads.texts.iter().flat_map(|text| {
        let ends = [".yaml", ".yml", ".toml", ".ini", ".conf", ".gin"].into_iter().flat_map(|ending| {
            memmem::find_iter(text.as_bytes(), ending).tail(MAX_CONFIGS).map(|at| at + ending.len())
        });
        ends.sorted().rev().filter_map(move |end| text[..end].rsplit(|letter| !is_path_letter(letter)).next())
    });
    let own = paths.filter(|path| !path.contains("-packages/") && !path.contains("wandb/")).unique().take(MAX_CONFIGS);
    let beside_script = script.map(|script| folder_of(reader.store.path(script)).to_owned());
    let folders = beside_script.into_iter().chain([reader.folder.clone()]).collect_vec();
    let open = |path: &str| {
        // From the top of the project, such a path leads out of it, though a file inside may end the same.
        if path.starts_with("../") {
            return folders.iter().find_map(|folder| reader.store.open(&joined(folder, path)));
        }
        reader.store.open_by_ending(path, &[""], |_| true)
    };
    own.filter_map(open).collect()
}
