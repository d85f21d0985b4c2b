//! The shell script, batch script, Makefile or editor that started a job.

mod directives;
mod editor;
mod planned;
mod search;
mod tie;

use itertools::Itertools;

#[cfg(feature = "cli")]
pub use directives::sbatch_option;
pub use directives::use_directives;
pub use search::{FOLDERS, is_launcher};

use super::arguments::{Arguments, Extent, Word};
use super::shell::{self, Invocation, Shell, UNKNOWN};
use super::{Leads, Reader, config, make, mentions};
use crate::facts::{Carrier, Doubt, Flow, Opening, Route, Site, Use, file_name};
use tie::Tie;

const MAX_LAUNCHES: usize = 64;
/// These name a script, and do not run it.
const FILE_TOOLS: [&str; 28] = [
    "awk", "black", "cat", "chmod", "chown", "cp", "diff", "echo", "flake8", "git", "grep", "head", "isort", "ln",
    "ls", "mv", "mypy", "printf", "pylint", "rm", "rsync", "ruff", "scp", "sed", "stat", "tail", "tar", "touch",
];

/// One command of a launcher's that starts the job's script.
struct Launch {
    file: usize,
    /// With those that it includes.
    files: Vec<usize>,
    arguments: Arguments,
    variables: Vec<Word>,
    place: Option<Site>,
    is_open: bool,
    tie: Tie,
}

impl Launch {
    fn all_words(&self) -> impl Iterator<Item = &Word> {
        self.arguments.words.iter().chain(&self.variables)
    }

    /// One line can launch the job several times. Where the log does not tell which, what differs is unknown.
    fn shared_with(self, twins: &[Vec<Word>]) -> Self {
        let mut words = self.all_words().cloned().enumerate().map(|(at, word)| {
            let is_same =
                |twin: &Vec<Word>| twin.get(at).is_some_and(|own| (&own.text, &own.site) == (&word.text, &word.site));
            let name = word.text.split_inclusive('=').next().filter(|name| name.ends_with('=')).unwrap_or_default();
            if twins.iter().all(is_same) { word } else { Word { text: format!("{name}{UNKNOWN}"), ..Word::default() } }
        });
        let arguments = Arguments::new(words.by_ref().take(self.arguments.words.len()).collect());
        let variables = words.collect();
        Self { arguments, variables, ..self }
    }

    /// A turn with no word of its own that a log could name may be the one that failed, so what it changes is in doubt.
    fn beside(mut self, turns: &[Self]) -> Self {
        let has_own_name =
            |turn: &&Self| tie::names(&turn.arguments).any(|name| !tie::names(&self.arguments).contains(&name));
        let nameless = turns.iter().filter(|turn| !has_own_name(turn)).collect_vec();
        let mut words = std::mem::take(&mut self.arguments.words);
        for (at, word) in words.iter_mut().chain(&mut self.variables).enumerate() {
            if nameless.iter().any(|turn| turn.all_words().nth(at).is_none_or(|own| own.site != word.site)) {
                word.doubt = word.doubt.max(Some(Doubt::Untied));
            }
        }
        Self { arguments: Arguments::new(words), ..self }
    }
}

/// What is looked for.
struct Wanted<'a> {
    leads: &'a Leads<'a>,
    /// The script's path in the project.
    script: Option<String>,
    logged: Option<&'a Arguments>,
}

/// The job's arguments: from its launcher if exactly one fits the log best, and else as logged.
pub fn arguments(
    reader: &mut Reader<'_>,
    leads: &Leads<'_>,
    script: Option<usize>,
    logged: Option<Arguments>,
) -> Arguments {
    let wanted =
        Wanted { leads, script: script.map(|file| reader.store.path(file).to_owned()), logged: logged.as_ref() };
    let files = search::candidates(reader, &wanted);
    let mut launches = files.iter().flat_map(|file| launches(reader, &wanted, *file)).collect_vec();
    launches.extend(editor::launches(reader, &wanted));
    if leads.is_planned {
        planned::narrow(reader, &mut launches);
    }
    let best = launches.iter().enumerate().filter(|(_, launch)| launch.tie.is_enough(&wanted));
    let best = best.max_set_by_key(|(_, launch)| launch.tie);
    let same_commands =
        best.iter().map(|(_, launch)| launch.place.as_ref().map(|place| (place.file, place.range.start)));
    let is_tied = same_commands.dedup().count() != 1;
    let is_a_sweep = !is_tied && best.len() > 1;
    let lateness = |launch: &Launch| if is_a_sweep { tie::lateness(&launch.arguments, leads) } else { 0 };
    let best = best.into_iter().max_set_by_key(|(_, launch)| lateness(launch));
    let chosen = best.first().filter(|_| best.iter().map(|(_, launch)| launch.file).all_equal()).map(|(at, _)| *at);
    let twins = best.iter().map(|(_, launch)| launch.all_words().cloned().collect_vec()).collect_vec();
    let launch =
        chosen.map(|at| launches.remove(at)).map(|launch| if is_tied { launch } else { launch.shared_with(&twins) });
    // The other turns of a sweep are this job's own.
    let place = launch.as_ref().and_then(|launch| launch.place.clone());
    let turns = launches.extract_if(.., |other| place.is_some() && other.place == place).collect_vec();
    let launch = launch.map(|launch| launch.beside(&turns));
    if let Some(script) = script {
        let own = launch.as_ref().map(|launch| (&launch.arguments, &launch.variables[..]));
        add_other_callers(reader, script, &launches, own.or(logged.as_ref().map(|logged| (logged, &[][..]))));
    }
    let Some(launch) = launch else {
        if let Ok(file) = files.iter().filter(|file| tie::names_the_log(reader, leads, **file)).exactly_one() {
            use_directives(reader, *file, None);
        }
        return of_this_script(reader, logged.unwrap_or_default(), script);
    };
    let is_the_only = logged.is_some() || launches.iter().all(|other| other.tie.naming < launch.tie.naming);
    let doubt = if is_tied {
        Some(Doubt::Branch)
    } else if launch.tie.is_named() && is_the_only {
        None
    } else {
        Some(Doubt::Untied)
    };
    adopt(reader, launch, doubt, logged.map(|logged| of_this_script(reader, logged, script)))
}

/// The arguments of a command that is known to be the job's.
pub fn adopt_invocation(reader: &mut Reader<'_>, file: usize, invocation: Invocation) -> Arguments {
    let Invocation { words, variables, place, is_open, .. } = invocation;
    let arguments = Arguments::new(words);
    adopt(
        reader,
        Launch { file, files: Vec::new(), arguments, variables, place, is_open, tie: Tie::default() },
        None,
        None,
    )
}

fn launches(reader: &mut Reader<'_>, wanted: &Wanted<'_>, file: usize) -> Vec<Launch> {
    let naming = tie::naming(reader, wanted.leads, file);
    let stem =
        wanted.script.as_deref().map(|path| file_name(path.trim_end_matches("/__main__.py").trim_end_matches(".py")));
    let is_worth_running = match stem {
        Some(stem) => reader.store.text(file).contains(stem),
        None => reader.store.text(file).contains("python"),
    };
    if !is_worth_running && naming < tie::Naming::Output {
        return Vec::new();
    }
    let typed = tie::typed_words(reader, wanted.leads, file);
    let mut invocations = Vec::new();
    let files = if search::is_makefile(reader.store.path(file)) {
        let (goals, files) = make::run(reader, file, typed);
        for goal in goals {
            let naming = if tie::names_goal(wanted.leads, typed, &goal) { naming } else { tie::Naming::None };
            invocations.extend(goal.invocations.into_iter().map(|invocation| (invocation, naming)));
        }
        files
    } else {
        let mut shell = Shell::new(reader);
        typed.into_iter().for_each(|words| shell.set_arguments(words));
        if wanted.leads.is_planned {
            for (name, value) in directives::variables(reader.store.text(file)) {
                shell.assign(name, shell::typed(value), Route::None);
            }
        }
        shell.run_file(&mut reader.store, file, 0);
        // A script that it calls is a launcher in its own right, unless this one is known to have run.
        let is_its_own = |invocation: &Invocation| {
            naming >= tie::Naming::Output || invocation.place.as_ref().is_some_and(|place| place.file == file)
        };
        invocations.extend(shell.invocations.into_iter().filter(is_its_own).map(|invocation| (invocation, naming)));
        shell.files
    };
    let files = files.into_iter().unique().collect_vec();
    let launch = |(invocation, naming)| launch_of(reader, wanted, file, &files, invocation, naming);
    invocations.into_iter().filter_map(launch).take(MAX_LAUNCHES).collect()
}

fn launch_of(
    reader: &Reader<'_>,
    wanted: &Wanted<'_>,
    file: usize,
    files: &[usize],
    invocation: Invocation,
    naming: tie::Naming,
) -> Option<Launch> {
    let Invocation { words, variables, place, outputs, is_open } = invocation;
    if words.first().is_some_and(|word| FILE_TOOLS.contains(&word.text.as_str())) {
        return None;
    }
    let arguments = Arguments::new(words);
    let paths = arguments.script_paths();
    let starts_the_job = match &wanted.script {
        Some(script) => paths.iter().any(|path| is_same_script(path, script)),
        None => {
            let names_a_model = || crate::parse::bare_model(&arguments.command()).is_some();
            !paths.is_empty() || arguments.names_a_config() || arguments.has_a_lever() || names_a_model()
        }
    };
    if !starts_the_job {
        return None;
    }
    let tie = tie::of(reader, wanted, &arguments, place.as_ref(), &outputs, naming)?;
    Some(Launch { file, files: files.to_vec(), arguments, variables, place, is_open, tie })
}

/// `path` may start with a variable or another machine's folders, or be relative to a `cd`.
fn is_same_script(path: &str, script: &str) -> bool {
    let is_plain = |part: &&str| part.starts_with(|first: char| first.is_alphanumeric() || first == '_');
    path.rsplit('/').take_while(is_plain).zip(script.rsplit('/')).all(|(own, other)| own == other)
        && file_name(path) == file_name(script)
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
    let places = launches.iter().filter(is_other).filter_map(|other| other.place.clone());
    let others = places.map(|at| Flow { from: whole.clone(), to: Use::Caller, at }).collect_vec();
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

fn adopt(reader: &mut Reader<'_>, launch: Launch, doubt: Option<Doubt>, logged: Option<Arguments>) -> Arguments {
    let logged = logged.filter(|logged| logged.extent == Extent::Whole);
    let doubt = doubt.max((launch.is_open && logged.is_none()).then_some(Doubt::Command));
    if let Some(place) = &launch.place {
        let keywords = launch.arguments.options().map(|(name, _)| name.to_owned()).collect();
        let site = Site { file: place.file, range: place.range.end..place.range.end };
        reader.openings.push(Opening { call: None, keywords, site, separator: " ".into(), doubt });
    }
    for file in [launch.file].into_iter().chain(launch.place.map(|place| place.file)).dedup() {
        use_directives(reader, file, (!launch.tie.is_named()).then_some(Doubt::Untied));
    }
    take_files(reader, &launch.files);
    let doubted = |word: Word| Word { doubt: word.doubt.max(doubt), ..word };
    reader.environment = Arguments::new(launch.variables.into_iter().map(doubted).collect());
    for (name, given) in reader.environment.options().filter(|(name, _)| crate::parse::is_memory_variable(name)) {
        reader.uses.of_argument(name, given);
    }
    reader.launched = launch.arguments.command().argv;
    let words = launch.arguments.words.into_iter().map(doubted).collect_vec();
    match logged {
        Some(logged) => Arguments::new(with_sites(logged.words, &words)).with_extent(Extent::Whole),
        None => Arguments::new(words).with_extent(if doubt.is_none() { Extent::Whole } else { Extent::Unknown }),
    }
}

/// The words that the job is known to have had, each with its place in the launcher if that holds the same.
fn with_sites(mut known: Vec<Word>, written: &[Word]) -> Vec<Word> {
    const MAX_WORDS: usize = 512;
    let before = |words: &[Word], at: usize| {
        let needs_its_flag = !words[at].text.starts_with('-') && !words[at].text.contains('=');
        at.checked_sub(1).filter(|_| needs_its_flag).map(|at| words[at].text.clone())
    };
    for at in 0..known.len().min(MAX_WORDS) {
        let flag = before(&known, at);
        let is_same = |own: &usize| written[*own].text == known[at].text && before(written, *own) == flag;
        // Which config was read is sure, whichever launcher named it.
        let is_a_file = config::is_config(&known[at].text) || known[at].text.ends_with(".py");
        if let Some(own) = (0..written.len().min(MAX_WORDS)).rfind(is_same).filter(|_| !is_a_file) {
            known[at] = written[own].clone();
        }
    }
    known
}

/// Takes scripts as the job's own, with all that they read.
pub fn take_files(reader: &mut Reader<'_>, files: &[usize]) {
    for file in files {
        if reader.in_job.insert(*file) {
            mentions::in_script(reader, *file);
        }
    }
}
