//! The step of the pipeline that reads the job's own files.

use itertools::Itertools;

use super::Analyser;
use crate::catalog::Lever;
use crate::facts::{Located, Setting, Span};
use crate::project::Disk;
use crate::project::{Files, Leads, Reader};

pub fn reader(disk: Option<&Disk>) -> Reader<'_> {
    Reader::new(disk.map(|disk| disk as &dyn Files))
}

impl Analyser {
    pub(super) fn add_project(&mut self, mut reader: Reader<'_>) {
        let Some(failure) = self.facts.events.last().map(|event| event.span) else { return };
        let logs = || self.sources.iter().filter(|source| source.is_log);
        let (names, texts): (Vec<_>, Vec<_>) = logs().map(|log| (log.name.as_str(), log.document.text())).unzip();
        reader.follow(&Leads { facts: &self.facts, logs: &names, texts: &texts, cells: self.cells_until(failure) });
        let found = reader.finish();
        self.notices.extend(found.notices);
        self.notices.extend(disagreements(&found.settings, &self.facts.settings));
        self.facts.settings.extend(found.settings);
        self.facts.markers.extend(found.parsers.into_iter().map(|parser| Located::new(parser, failure)));
        let facts = &mut self.facts;
        (facts.files, facts.openings, facts.choices, facts.flows) =
            (found.files, found.openings, found.choices, found.flows.into_iter().collect());
        facts.is_project_cut_short = found.is_cut_short;
    }

    /// A notebook's code, up to the end of the cell in which it failed.
    fn cells_until(&self, failure: Span) -> Option<&str> {
        let (outputs, code) = self.cells.as_ref()?;
        let cell = self.sources.get(*outputs)?.cell_lines.partition_point(|first| *first <= failure.line);
        let next = self.sources.get(outputs + 1)?.cell_lines.get(cell).filter(|_| failure.source == *outputs);
        let lines = next.map_or(usize::MAX, |first| *first as usize - 1);
        Some(&code[..code.split_inclusive('\n').take(lines).map(str::len).sum()])
    }
}

/// The sizes that a `--context` file gives otherwise than the log does.
fn disagreements(read: &[Setting], logged: &[Setting]) -> Vec<String> {
    let given = read.iter().filter(|setting| setting.from_user && Lever::takes_number(setting.leaf()));
    let disagreement = |given: &Setting| {
        let printed =
            logged.iter().rfind(|own| own.leaf() == given.leaf() && !own.from_user && own.value.number().is_some())?;
        (given.value.number()? != printed.value.number()?).then(|| {
            format!(
                "--context gives {} as {}, and the log as {}. The file's value is used.",
                given.name, given.value, printed.value
            )
        })
    };
    given.unique_by(|setting| setting.leaf()).filter_map(disagreement).collect()
}
