//! A Makefile's variables, and the commands of its recipes.

use super::shell::{Letter, Shell, Source, doubt};
use super::store::Store;
use crate::facts::{Doubt, Route};

const MAX_INCLUDE_DEPTH: usize = 4;

/// Each recipe's target, and how many of the shell's invocations there are up to its end.
pub fn run(shell: &mut Shell, store: &mut Store<'_>, file: usize) -> Vec<(String, usize)> {
    let mut recipes = Vec::new();
    read(shell, store, file, &mut recipes, 0);
    let run_one = |Recipe { target, file, shift, text }| {
        if !store.allowance.is_spent() {
            shell.run(store, Source { text: &as_shell(&text), file, shift }, 0);
        }
        (target, shell.invocations.len())
    };
    recipes.into_iter().map(run_one).collect()
}

struct Recipe {
    target: String,
    file: usize,
    shift: usize,
    text: String,
}

fn read(shell: &mut Shell, store: &mut Store<'_>, file: usize, recipes: &mut Vec<Recipe>, depth: usize) {
    if !store.allowance.spend(64 * store.text(file).len() + 1024) {
        return;
    }
    shell.files.push(file);
    let text = store.text(file).replace("\\\r\n", "   ").replace("\\\n", "  ").replace('\r', " ");
    let (mut target, mut end, mut open_conditions) = ("", 0, 0);
    for line in text.split_inclusive('\n') {
        if store.allowance.is_spent() {
            return;
        }
        let shift = end;
        end += line.len();
        let code = line.split('#').next().unwrap_or_default().trim_end();
        if line.starts_with('\t') {
            store.allowance.spend(target.len());
            recipes.push(Recipe { target: target.to_owned(), file, shift, text: line.to_owned() });
        } else if ["ifeq", "ifneq", "ifdef", "ifndef"].iter().any(|word| code.trim_start().starts_with(word)) {
            open_conditions += 1;
        } else if code.trim_start() == "endif" {
            open_conditions -= 1;
        } else if let Some(path) = code.trim_start_matches('-').strip_prefix("include ") {
            match store.open(path.trim()) {
                Some(included) if depth < MAX_INCLUDE_DEPTH => read(shell, store, included, recipes, depth + 1),
                Some(_) => store.is_too_complex(file),
                None => {}
            }
        } else if let Some((head, value)) =
            code.split_once('=').filter(|(head, _)| !head.trim_end_matches(':').contains(':'))
        {
            let name = head.trim_end_matches(['?', ':', '+']).split_whitespace().last().unwrap_or_default();
            let start = code.len() - value.trim_start().len();
            let mut letters = if head.ends_with('+') { shell.letters_of(name).unwrap_or_default() } else { Vec::new() };
            let start = if head.ends_with('+') { code.len() - value.len() } else { start };
            letters.extend(expanded(shell, Source { text: code, file, shift }, start));
            // The command can set any variable of a Makefile's.
            doubt(&mut letters, shell.doubt_of_default(name).map(|_| Doubt::Command));
            if !(head.ends_with('?') && shell.has(name)) {
                // `=` is expanded late, so a second value also reaches what was defined from the first.
                shell.is_conditional = open_conditions > 0;
                if shell.has(name) && !head.ends_with('+') {
                    shell.doubt_variables(Doubt::Branch);
                }
                shell.assign(name, letters, Route::Make(name.to_owned()));
                shell.is_conditional = false;
            }
        } else if let Some((name, _)) = code.split_once(':') {
            target = name.trim();
            // A target can have a value of its own for a variable.
            if code.contains('=') {
                shell.doubt_variables(Doubt::Branch);
            }
        }
    }
}

fn expanded(shell: &Shell, source: Source<'_>, mut start: usize) -> Vec<Letter> {
    const MAX_REFERENCES: usize = 64;
    let mut letters = Vec::new();
    for _ in 0..MAX_REFERENCES {
        let rest = &source.text[start..];
        let Some((open, close)) = rest.find('$').and_then(|open| Some((open, open + rest[open..].find([')', '}'])?)))
        else {
            break;
        };
        letters.extend(source.letters(start..start + open, true));
        letters.extend(
            shell.letters_of(rest.get(open + 2..close).unwrap_or_default()).unwrap_or_else(|| source.unknown()),
        );
        start += close + 1;
    }
    letters.extend(source.letters(start..source.text.len(), true));
    letters
}

/// `@$(PYTHON) x` as ` ${PYTHON} x`, with every character in its place.
fn as_shell(recipe: &str) -> String {
    let command = recipe.trim_start_matches(['\t', ' ', '@', '-']);
    let mut parts = command.split("$(");
    let first = " ".repeat(recipe.len() - command.len()) + parts.next().unwrap_or_default();
    parts.fold(first, |text, part| text + "${" + &part.replacen(')', "}", 1))
}
