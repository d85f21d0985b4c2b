//! The shell script, batch script or Makefile that started a job.

use itertools::Itertools;

use super::arguments::{Arguments, Extent, Word};
use super::shell::Shell;
use super::store::{folder_of, joined};
use super::values::Traced;
use super::{Leads, Reader, make, mentions};
use crate::facts::{Carrier, Doubt, Flow, Opening, Site, Style, Use, Value, file_name, normalise_name, range_in};

pub const FOLDERS: [&str; 7] = ["", "scripts", "slurm", "jobs", "bin", "sbatch", "launch"];
const ENDINGS: [&str; 9] = [".sh", ".bash", ".sbatch", ".slurm", ".job", ".pbs", ".sub", ".lsf", "akefile"];
const MAX_LAUNCHERS: usize = 64;
/// These name a script, and do not run it.
const FILE_TOOLS: [&str; 28] = [
    "awk", "black", "cat", "chmod", "chown", "cp", "diff", "echo", "flake8", "git", "grep", "head", "isort", "ln",
    "ls", "mv", "mypy", "printf", "pylint", "rm", "rsync", "ruff", "scp", "sed", "stat", "tail", "tar", "touch",
];

struct Launch {
    file: usize,
    /// With those that it includes.
    files: Vec<usize>,
    is_named: bool,
    is_open: bool,
    arguments: Arguments,
    variables: Vec<Word>,
    end: Site,
    /// How much of the log ties it to this run; below 0, the log shows that it was another.
    tie: i32,
}

/// The job's arguments: from its launcher if exactly one fits the log best, and else as logged.
pub fn arguments(
    reader: &mut Reader<'_>,
    leads: &Leads<'_>,
    script: Option<usize>,
    logged: Option<Arguments>,
) -> Arguments {
    let mut launches = candidates(reader, leads, script)
        .into_iter()
        .flat_map(|file| launches(reader, leads, file, script, logged.as_ref()))
        .collect_vec();
    // A command that is known needs a launcher that agrees with it; one with no script needs to be named.
    let least = if script.is_none() { NAMED } else { i32::from(logged.is_some()) };
    // Where oomdoc started the script itself, no launcher did.
    let is_direct = logged.as_ref().is_some_and(|logged| !logged.script_paths().is_empty())
        && leads.facts.commands.iter().any(|command| command.span.is_none() && !command.is_wrapper());
    let fitting = launches.iter().enumerate().filter(|(_, launch)| launch.tie >= least && !is_direct);
    let best = fitting.max_set_by_key(|(_, launch)| launch.tie);
    let chosen = best.first().filter(|_| best.iter().map(|(_, launch)| launch.file).all_equal()).map(|(at, _)| *at);
    let is_tied = best.len() > 1;
    let launch = chosen.map(|at| launches.remove(at));
    if let Some(script) = script {
        let own = launch.as_ref().map(|launch| (&launch.arguments, &launch.variables[..]));
        add_other_callers(reader, script, &launches, own.or(logged.as_ref().map(|logged| (logged, &[][..]))));
    }
    let Some(launch) = launch else { return of_this_script(reader, logged.unwrap_or_default(), script) };
    let is_the_only = logged.is_some() || launches.iter().all(|other| !other.is_named);
    let doubt = match launch.is_named && is_the_only {
        _ if is_tied => Some(Doubt::Branch),
        _ if launch.is_open => Some(Doubt::Command),
        true => None,
        false => Some(Doubt::Untied),
    };
    adopt(reader, launch, doubt)
}

/// A launch that gives the script the same words and variables as `own` does is this job once more, and no other.
fn add_other_callers(reader: &mut Reader<'_>, script: usize, launches: &[Launch], own: Option<(&Arguments, &[Word])>) {
    let text = reader.store.text(script);
    let given = |arguments: &Arguments, variables: &[Word]| {
        let is_read = |word: &&Word| {
            let name = word.text.split_once('=').map_or("", |(name, _)| name);
            crate::parse::is_variable(name) && (!reader.store.allowance.spend(text.len() / 16) || text.contains(name))
        };
        let variables = arguments.words.iter().chain(variables).filter(is_read).map(|word| word.text.clone());
        variables.sorted().dedup().chain(arguments.own_words().iter().map(|word| word.text.clone())).collect_vec()
    };
    let own = own.map(|(arguments, variables)| given(arguments, variables));
    let is_other = |launch: &&Launch| launch.is_open || own != Some(given(&launch.arguments, &launch.variables));
    let whole = Carrier::Place(Site { file: script, range: 0..text.len() });
    let flow = |other: &Launch| Flow { from: whole.clone(), to: Use::Caller, at: other.end.clone() };
    let others = launches.iter().filter(is_other).map(flow).collect_vec();
    let is_same_job = |file: &usize| others.iter().all(|other| other.at.file != *file);
    reader.same_job.extend(launches.iter().map(|launch| launch.file).filter(is_same_job));
    reader.flows.extend(others);
}

/// A command that starts another script, or none, does not show this one's options.
fn of_this_script(reader: &Reader<'_>, mut logged: Arguments, script: Option<usize>) -> Arguments {
    let is_it = |script| logged.script_paths().iter().any(|path| is_same_script(path, reader.store.path(script)));
    if logged.extent == Extent::Whole && !script.is_none_or(is_it) {
        logged.extent = Extent::Unknown;
    }
    logged
}

fn adopt(reader: &mut Reader<'_>, launch: Launch, doubt: Option<Doubt>) -> Arguments {
    let keywords = launch.arguments.options().map(|(name, _)| name.to_owned()).collect();
    reader.openings.push(Opening { call: None, keywords, site: launch.end, separator: " ".into(), doubt });
    use_directives(reader, launch.file, doubt.min((!launch.is_named).then_some(Doubt::Untied)));
    take_files(reader, &launch.files);
    reader.environment = Arguments::new(launch.variables);
    for (name, given) in reader.environment.options().filter(|(name, _)| crate::parse::is_memory_variable(name)) {
        reader.uses.of_argument(name, given);
    }
    let words = launch.arguments.words.into_iter().map(|word| Word { doubt: word.doubt.max(doubt), ..word });
    let mut arguments = Arguments::new(words.collect());
    arguments.extent = if doubt.is_none() { Extent::Whole } else { Extent::Unknown };
    arguments
}

/// Takes scripts as the job's own, with all that they read.
pub fn take_files(reader: &mut Reader<'_>, files: &[usize]) {
    for file in files {
        if reader.in_job.insert(*file) {
            mentions::in_script(reader, *file);
        }
    }
}

/// The tie of a launcher that the log or the command names, or that names the log.
const NAMED: i32 = 100;

fn candidates(reader: &mut Reader<'_>, leads: &Leads<'_>, script: Option<usize>) -> Vec<usize> {
    let typed = leads.facts.commands.iter().flat_map(|command| &command.argv).filter(|word| is_launcher(word)).cloned();
    let logs = leads.logs.iter().filter_map(|log| reader.store.source?.locate(log)).collect_vec();
    let near = script
        .map(|script| reader.store.path(script))
        .into_iter()
        .chain(logs.iter().map(String::as_str))
        .map(folder_of);
    let folders = near.flat_map(|folder| [folder, folder_of(folder)]).chain(FOLDERS).unique();
    let listed = folders.flat_map(|folder| {
        reader.store.list(folder).into_iter().filter(|name| is_launcher(name)).map(move |name| joined(folder, &name))
    });
    let paths = typed.chain(listed).take(MAX_LAUNCHERS).collect_vec();
    paths.iter().filter_map(|path| reader.store.open(path)).unique().collect()
}

pub fn is_launcher(name: &str) -> bool {
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn launches(
    reader: &mut Reader<'_>,
    leads: &Leads<'_>,
    file: usize,
    script: Option<usize>,
    logged: Option<&Arguments>,
) -> Vec<Launch> {
    let script = script.map(|script| reader.store.path(script).to_owned());
    let stem = script.as_deref().map(|path| file_name(path.trim_end_matches("/__main__.py").trim_end_matches(".py")));
    let is_named = is_named(reader, leads, file);
    let is_make = reader.store.path(file).ends_with("akefile");
    if !is_named && !stem.is_some_and(|stem| reader.store.text(file).contains(stem)) {
        return Vec::new();
    }
    let mut shell = Shell::new(reader);
    let name = file_name(reader.store.path(file));
    let ends_with_it =
        |command: &crate::facts::Command| command.argv.last().is_some_and(|last| file_name(last) == name);
    shell.has_no_arguments = leads.facts.commands.iter().any(|command| !command.is_inexact && ends_with_it(command));
    let targets = if is_make {
        make::run(&mut shell, &mut reader.store, file)
    } else {
        shell.run_file(&mut reader.store, file, 0);
        Vec::new()
    };
    let (variables, files) = (shell.variables(), shell.files.iter().copied().unique().collect_vec());
    let launch = |(index, invocation): (usize, super::shell::Invocation)| {
        let is_only_named = invocation.words.first().is_some_and(|word| FILE_TOOLS.contains(&word.text.as_str()));
        let arguments = Arguments::new(invocation.words);
        let is_ours = |path: &String| script.as_ref().is_none_or(|script| is_same_script(path, script));
        arguments.script_paths().iter().find(|path| is_ours(path) && !is_only_named)?;
        let target = targets.iter().find(|(_, end)| index < *end).map(|(target, _)| target);
        let is_named = is_named && target.is_none_or(|target| names_target(leads, target));
        let searched: usize =
            leads.texts.iter().map(|text| text.len() / 64).sum::<usize>() + leads.facts.settings.len();
        reader.store.allowance.spend(searched.saturating_mul(arguments.words.len())).then_some(())?;
        let tie = agreement(&arguments, leads, logged) + if is_named { NAMED } else { 0 };
        let cost: usize = variables.iter().map(|word| word.text.len() + size_of::<Word>()).sum();
        reader.store.allowance.spend(cost).then_some(())?;
        let (files, variables, is_open) = (files.clone(), variables.clone(), invocation.is_open);
        Some(Launch { file, files, is_named, is_open, arguments, variables, end: invocation.end, tie })
    };
    shell.invocations.into_iter().enumerate().filter_map(launch).take(MAX_LAUNCHERS).collect()
}

/// `path` may start with a variable or another machine's folders, or be relative to a `cd`.
fn is_same_script(path: &str, script: &str) -> bool {
    let is_plain = |part: &&str| part.starts_with(|first: char| first.is_alphanumeric() || first == '_');
    path.rsplit('/').take_while(is_plain).zip(script.rsplit('/')).all(|(own, other)| own == other)
        && file_name(path) == file_name(script)
}

fn is_named(reader: &Reader<'_>, leads: &Leads<'_>, file: usize) -> bool {
    let name = file_name(reader.store.path(file));
    let is_typed = |word: &String| file_name(word) == name || (word == "make" && name.ends_with("akefile"));
    // Bash and make start their messages with the file's name.
    let is_printed = |text: &&str| text.contains(&format!("{name}: line ")) || text.contains(&format!("[{name}:"));
    let outputs =
        directives(reader.store.text(file)).filter(|(name, _)| ["--output", "--error", "-o", "-e"].contains(name));
    let mut patterns = outputs.map(|(_, range)| file_name(&reader.store.text(file)[range]));
    leads.facts.commands.iter().any(|command| command.argv.iter().any(is_typed))
        || leads.texts.iter().any(is_printed)
        || patterns.any(|pattern| leads.logs.iter().any(|log| fits_pattern(file_name(log), pattern)))
}

fn names_target(leads: &Leads<'_>, target: &str) -> bool {
    leads.texts.iter().any(|text| text.contains(&format!(" {target}] Error")))
        || leads.facts.commands.iter().any(|command| command.holds("make") && command.holds(target))
}

/// Whether `name` is a scheduler's `train-%j.out`, for a pattern with some letters of its own before its first field.
fn fits_pattern(name: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('%') else { return name == pattern };
    let end = rest.rsplit('%').next().and_then(|last| last.get(1..)).unwrap_or_default();
    let middle = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    start.len() > 1 && middle.is_some_and(|middle| middle.starts_with(|first: char| first.is_ascii_digit()))
}

/// One for each option that the log bears out, and less for each that it contradicts.
fn agreement(arguments: &Arguments, leads: &Leads<'_>, logged: Option<&Arguments>) -> i32 {
    let weigh = |(name, given): (&str, &Traced)| {
        let key = normalise_name(name);
        let printed = || leads.facts.settings.iter().rfind(|setting| setting.key == key).map(|setting| &setting.value);
        match (logged.and_then(|logged| logged.get(name)).map(|own| &own.value).or_else(printed), &given.value) {
            (_, Value::Text(text)) if text.contains('\u{fffd}') => 0,
            (Some(own), value) => {
                if own == value {
                    1
                } else {
                    -2
                }
            }
            (None, Value::Text(text)) if text.len() > 3 => leads.texts.iter().any(|log| log.contains(text)).into(),
            _ => 0,
        }
    };
    let is_lacking = |(name, _): &(&str, &Traced)| arguments.get(name).is_none();
    let lacking = logged.map_or(0, |logged| logged.options().filter(is_lacking).count());
    arguments.options().map(weigh).sum::<i32>() - 2 * lacking.min(NAMED as usize) as i32
}

/// The options of `#SBATCH` lines and their kin, with the place of each value.
fn directives(text: &str) -> impl Iterator<Item = (&str, std::ops::Range<usize>)> {
    text.lines().filter_map(move |line| {
        let rest = ["#SBATCH", "#BSUB", "#PBS"].iter().find_map(|mark| line.strip_prefix(mark))?.trim_start();
        let (name, value) = rest.split_once(['=', ' '])?;
        let value = value.split_whitespace().next()?.trim_matches(['"', '\'']);
        Some((name, range_in(text, value)))
    })
}

pub fn use_directives(reader: &mut Reader<'_>, file: usize, doubt: Option<Doubt>) {
    let text = reader.store.text(file);
    for (name, range) in directives(text).filter(|(name, _)| name.starts_with("--mem")) {
        let traced = Traced::new(Value::read(&text[range.clone()]), Some(Site { file, range }));
        reader.uses.of_argument(name, &Traced { name: name.to_owned(), style: Style::Flag, doubt, ..traced });
    }
}
