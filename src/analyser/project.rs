//! The step of the pipeline that reads the job's own files.

use itertools::Itertools;

use super::Analyser;
use crate::catalog::{Mark, names};
use crate::facts::{Authority, Claim, Command, Lever, Located, Param, Span, Style, Value, normalise_name};
use crate::parse::claims_of_command;
use crate::project::{Files, Flag, Leads, Reader, UNKNOWN};

impl Analyser {
    /// Reads the files that the user gave, and those that the log leads to.
    pub(super) fn add_project(&mut self) {
        let disk = self.options.project.take();
        let mut reader = Reader::new(disk.as_ref().map(|disk| disk as &dyn Files));
        for (name, text) in &self.options.contexts {
            crate::project::read_context(&mut reader, name, text);
        }
        let Some(failure) = self.facts.events.last().map(|event| event.span) else { return };
        let logs = self.sources.iter().filter(|source| source.is_log);
        let (names, texts): (Vec<_>, Vec<_>) = logs.map(|log| (log.name.as_str(), log.document.text())).unzip();
        let (cells, folder) = (self.cells_until(failure), self.folder.as_deref());
        let is_planned = self.options.given.is_planned;
        reader.follow(&Leads { facts: &self.facts, logs: &names, texts: &texts, cells, folder, is_planned });
        let found = reader.finish();
        self.notices.extend(found.notices);
        self.notices.extend(disagreements(&found.claims, &self.facts.claims));
        if is_planned {
            self.facts.other_launch = found.other_launch.map(|line| line.replace(UNKNOWN, "…"));
            self.add_launched(&Command { argv: found.launched, ..Command::default() }, &found.claims, failure);
        }
        let facts = &mut self.facts;
        facts.claims.extend(found.claims);
        found.flags.iter().for_each(|(flag, meaning)| read_as_the_script_does(&mut facts.claims, flag, meaning));
        facts.markers.extend(found.markers.into_iter().map(|marker| Located::new(marker, failure)));
        facts.flows = found.flows.into_iter().collect();
        (facts.files, facts.openings, facts.choices) = (found.files, found.openings, found.choices);
        (facts.copies, facts.keepings, facts.evaluation) = (found.copies, found.keepings, found.evaluation);
        facts.is_project_cut_short = found.is_cut_short;
    }

    /// With no log, only a launcher's command shows the job's program, and what that takes in words of its own.
    fn add_launched(&mut self, command: &Command, read: &[Claim], span: Span) {
        let (facts, catalog, line) = (&mut self.facts, &self.options.catalog, command.argv.join(" "));
        let programs = catalog.matching(|mark| matches!(mark, Mark::Command(words) if command.holds(words)));
        facts.named_programs.extend(programs.into_iter().map(|program| program.id.clone()));
        let markers = catalog.vocabulary().markers_in(&line);
        facts.markers.extend(markers.map(|marker| Located::new(marker.to_owned(), span)));
        let is_new = |claim: &Claim| {
            let is_in_own_words =
                names::takes_modules(&claim.key) || Param::from(Lever::ContextLength).is_named(&claim.key);
            let is_read = read.iter().any(|own| own.key == claim.key && (own.value == claim.value || !is_in_own_words));
            !is_read && !claim.value.to_string().contains(UNKNOWN)
        };
        facts.claims.extend(claims_of_command(command).into_iter().filter(is_new));
    }

    /// A notebook's code up to the end of the cell in which it failed, and where that cell starts.
    fn cells_until(&self, failure: Span) -> Option<(&str, usize)> {
        let (outputs, code) = self.cells.as_ref()?;
        let cell = self.sources.get(*outputs)?.cell_lines.partition_point(|first| *first <= failure.line);
        let firsts = &self.sources.get(outputs + 1)?.cell_lines;
        let start_of = |cell: usize| {
            let first = firsts.get(cell).filter(|_| failure.source == *outputs);
            code.split_inclusive('\n').take(first.map_or(usize::MAX, |line| *line as usize - 1)).map(str::len).sum()
        };
        Some((&code[..start_of(cell)], start_of(cell.saturating_sub(1))))
    }
}

/// A command's flags were read as most parsers would. The script's own parser knows better.
fn read_as_the_script_does(claims: &mut Vec<Claim>, flag: &str, meaning: &Flag) {
    let key = normalise_name(flag);
    let is_it = |claim: &Claim| {
        claim.style == Style::Flag && claim.name == flag && claim.key == key && claim.authority != Authority::User
    };
    match meaning {
        Flag::Ignored => claims.retain(|claim| !is_it(claim)),
        Flag::Sets(long) => {
            claims.iter_mut().filter(|claim| is_it(claim)).for_each(|claim| claim.key = normalise_name(long))
        }
        Flag::TurnsOn => {
            claims.retain(|claim| !is_it(claim) || claim.is_bare || claim.origin.is_none());
            for claim in claims.iter_mut().filter(|claim| is_it(claim)) {
                (claim.value, claim.is_bare) = (Value::Bool(true), true);
            }
        }
    }
}

/// The sizes that a `--context` file gives otherwise than the log does.
fn disagreements(read: &[Claim], logged: &[Claim]) -> Vec<String> {
    let given = read.iter().filter(|claim| claim.is_given() && names::takes_number(claim.leaf()));
    let disagreement = |given: &Claim| {
        let printed =
            logged.iter().rfind(|own| own.leaf() == given.leaf() && !own.is_given() && own.value.number().is_some())?;
        (given.value.number()? != printed.value.number()?).then(|| {
            format!(
                "--context gives {} as {}, and the log as {}. The file's value is used.",
                given.name, given.value, printed.value
            )
        })
    };
    given.unique_by(|claim| claim.leaf()).filter_map(disagreement).collect()
}
