//! Command lines: typed at a prompt, echoed by a script, or quoted in a `CalledProcessError`.

use std::ops::Range;

use itertools::Itertools;

use super::syntax::simple_command;
use crate::catalog::{Vocabulary, names};
use crate::clean::{Document, Line};
use crate::facts::{
    Authority, Claim, Command, Facts, Lever, Param, Shell, Sign, Span, Style, Value, file_name, is_flag, is_plain_name,
};

/// Programs that start a job of any framework. The catalog has the frameworks' own.
const LAUNCHERS: [&str; 8] = ["deepspeed", "julia", "mpirun", "docker", "uv", "pytest", "jupyter", "qsub"];
/// These are everyday words too, and count only after a prompt.
const AFTER_A_PROMPT: [&str; 12] =
    ["bash", "sh", "zsh", "make", "env", "nohup", "time", "timeout", "poetry", "pixi", "conda", "micromamba"];
const MAX_COMMAND: usize = 32 << 10;
const MAX_COMMANDS: usize = 128;
const MAX_OPTIONS: usize = 512;

/// If a command starts on this line, records it and gives the offset at which it ends.
pub fn read(
    document: &Document,
    line: Line<'_>,
    vocabulary: &Vocabulary,
    free_text: &mut Vec<Span>,
    facts: &mut Facts,
) -> Option<usize> {
    let (mut command, range) = quoted_in_error(line).or_else(|| typed(document, line, vocabulary, facts))?;
    let text = &document.flat()[range.clone()];
    let locate = |word: &str| text.find(word).map(|at| range.start + at..range.start + at + word.len());
    let claims = claims_of_command(&command);
    // Of a command that is echoed for each of thousands of shards, the last few say all that the rest do.
    if facts.commands.len() >= MAX_COMMANDS {
        let dropped =
            facts.commands.drain(MAX_COMMANDS / 4..MAX_COMMANDS * 3 / 4).filter_map(|command| command.span).minmax();
        let is_dropped = |span: Span| dropped.into_option().is_some_and(|(first, last)| (first..=last).contains(&span));
        facts.claims.retain(|claim| !(claim.authority == Authority::Command && claim.span.is_some_and(is_dropped)));
    }
    for claim in claims.into_iter().take(MAX_OPTIONS) {
        let name = locate(&claim.name).unwrap_or(range.clone());
        if names::is_free_text(&claim.key, &claim.value) {
            let (value, rest) = (claim.value.to_string(), &document.flat()[name.end..range.end]);
            free_text.extend(rest.find(&value).map(|at| document.span(name.end + at..name.end + at + value.len())));
        }
        facts.claims.push(Claim { span: Some(document.span(name)), ..claim });
    }

    command.span = Some(document.span(range.clone()));
    if !command.argv.is_empty() {
        facts.commands.push(command);
    }
    Some(range.end)
}

/// `Command '['python', 'train.py']' returned ...`, a launcher's bare list, and Hydra's `with overrides: ['a=1']`.
fn quoted_in_error(line: Line<'_>) -> Option<(Command, Range<usize>)> {
    let starts_python = |at: usize| {
        let program = line.text[at..].strip_prefix("['").and_then(|rest| rest.split_once("', '"));
        program.is_some_and(|(program, _)| file_name(program).starts_with("python"))
    };
    let bracket = memchr::memchr_iter(b'[', line.text.as_bytes()).find(|&at| {
        line.text[..at].ends_with("Command '") || line.text[..at].ends_with("overrides: ") || starts_python(at)
    })?;
    let list = &line.text[bracket..];
    let list = &list[..list.find("']").map_or(list.len(), |end| end + 2)];
    let words = list.split('\'').skip(1).step_by(2).map(str::to_owned);
    let is_overrides = line.text[..bracket].ends_with("overrides: ");
    let argv = is_overrides.then(String::new).into_iter().chain(words).collect();
    // A launcher's command for one rank is not the one that the user typed.
    Some((Command { argv, is_inexact: true, ..Command::default() }, line.range_of(list)))
}

fn typed(
    document: &Document,
    line: Line<'_>,
    vocabulary: &Vocabulary,
    facts: &mut Facts,
) -> Option<(Command, Range<usize>)> {
    let (text, shell, has_prompt) = match after_kill(line.text) {
        Some(text) => (text, Shell::Posix, false),
        None => after_prompt(line.text),
    };
    let is_marked = text.len() < line.text.trim_start().len();
    let first = text.split([' ', '\t']).next()?;
    if !is_program(first, is_marked, vocabulary) && !is_assignment(first) && first != "export" {
        return None;
    }
    let start = line.range_of(text).start;
    let (end, is_whole) = extent(document, start);
    let mut command = split(&document.text()[start..end], shell);
    if !is_a_job(&command, is_marked, vocabulary) {
        return None;
    }
    command.is_inexact |= !is_whole || end - start > MAX_COMMAND || runs_on(&command);
    // `python -m torch.utils.collect_env` after a crash is a look around, not another run.
    let is_job = command.argv.iter().any(|word| Command::is_script(word) || word.starts_with("--"));
    if has_prompt && is_job {
        facts.add_sign(Sign::Prompt, document.span(line.offset..start));
    }
    Some((command, start..end))
}

/// Where the command that starts here ends, past its continued lines, and whether that is surely all of it.
fn extent(document: &Document, start: usize) -> (usize, bool) {
    let is_output = |line: &Line<'_>| {
        ["Traceback", "File \"", "["].iter().any(|opening| line.text.trim_start().starts_with(opening))
    };
    let mut lines = document.lines_from(start).peekable();
    let mut end = start;
    while let Some(line) =
        lines.next_if(|line| line.offset <= start || (line.offset < start + MAX_COMMAND && !is_output(line)))
    {
        end = line.range().end;
        if !line.text.ends_with('\\') {
            // A paste can lose the backslashes between its options.
            let is_option = |next: &Line<'_>| {
                next.text.trim_start().strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic))
            };
            return (end, !lines.peek().is_some_and(is_option));
        }
    }
    (end, false)
}

/// The line after any prompt, the shell that the prompt belongs to, and whether there was one.
fn after_prompt(line: &str) -> (&str, Shell, bool) {
    const MAX_PROMPT: usize = 200;
    let line = line.trim_start();
    if let Some(rest) = line.strip_prefix('!') {
        return (rest, Shell::Notebook, true);
    }
    let head = &line[..line.floor_char_boundary(MAX_PROMPT)];
    let Some(at) = memchr::memchr3(b'$', b'#', b'>', head.as_bytes()) else {
        return (line.strip_prefix("+ ").or(line.strip_prefix("% ")).unwrap_or(line), Shell::Posix, false);
    };
    let (prompt, rest) = (&line[..at], &line[at + 1..]);
    match line.as_bytes()[at] {
        b'>' if prompt.contains(":\\") && !prompt.contains("python ") => {
            (rest.trim_start(), if prompt.contains("PS ") { Shell::Power } else { Shell::Cmd }, true)
        }
        b'$' if rest.starts_with(' ') && (prompt.is_empty() || prompt.contains('@') || prompt.ends_with(") ")) => {
            (rest.trim_start(), Shell::Posix, true)
        }
        b'#' if rest.starts_with(' ') && prompt.contains('@') => (rest.trim_start(), Shell::Posix, true),
        _ => (line.strip_prefix("+ ").unwrap_or(line), Shell::Posix, false),
    }
}

/// The command that bash quotes as its script has it: `job.sh: line 9: 71 Killed    python train.py`.
fn after_kill(line: &str) -> Option<&str> {
    const WORD: &str = " Killed  ";
    line.find(WORD).map(|at| line[at + WORD.len()..].trim_start())
}

/// `is_marked`: a prompt, or a shell's own words, show that a command follows.
fn is_program(word: &str, is_marked: bool, vocabulary: &Vocabulary) -> bool {
    let name = file_name(word).trim_end_matches(".exe");
    let is_python = name
        .strip_prefix("python")
        .is_some_and(|version| version.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')));
    is_python
        || LAUNCHERS.contains(&name)
        || vocabulary.commands_of(name).is_some()
        || (is_marked && AFTER_A_PROMPT.contains(&name))
        || (word.starts_with("./") && name.len() > 1)
}

fn is_a_job(command: &Command, is_marked: bool, vocabulary: &Vocabulary) -> bool {
    let Some(program) = command.argv.first().filter(|word| is_program(word, is_marked, vocabulary)) else {
        return false;
    };
    let Some(first) = command.argv.get(1) else { return is_marked && command.is_wrapper() };
    // `python 3.11` and `accelerate 1.2.0` are rows of a package list, and `python is ...` is a sentence.
    let is_a_row = first.starts_with(|letter: char| letter.is_ascii_digit() || matches!(letter, ':' | '='));
    let is_a_sentence = match vocabulary.commands_of(file_name(program)) {
        Some(_) if is_marked => false,
        Some(known) => {
            let has_argument =
                command.argv[1..].iter().any(|word| word.starts_with('-') || word.contains(['=', '.', '/']));
            !has_argument && !known.iter().any(|words| words.contains(' ') && command.holds(words))
        }
        None => program.contains("python") && !first.contains(['.', '-']),
    };
    (!is_a_row || (is_marked && AFTER_A_PROMPT.contains(&program.as_str()))) && !is_a_sentence
}

/// In a thread, a sentence can run on after the command.
fn runs_on(command: &Command) -> bool {
    let is_bare = |word: &String| !word.starts_with('-') && !word.contains(['=', '/']) && !word.ends_with(".py");
    let from_options = command.argv.iter().skip_while(|word| !word.starts_with("--") && !word.contains('='));
    from_options.tuple_windows().any(|(before, word): (&String, &String)| {
        !before.starts_with('-') && is_bare(word) && word.starts_with(char::is_lowercase)
    })
}

/// A command as the user types it. Any program is taken at their word.
pub fn command_of_line(line: &str) -> Option<Command> {
    let (text, shell, _) = after_prompt(line.trim());
    Some(split(text, shell)).filter(|command| !command.argv.is_empty())
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|first: char| first.is_ascii_uppercase())
            && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
    })
}

fn split(text: &str, shell: Shell) -> Command {
    // A paste that joins continued lines leaves their backslashes behind.
    let text = text.replace("\\\n", " ").replace(" \\ ", " ");
    let text = if text.starts_with("export ") { text.replacen(';', " ", 1) } else { text };
    let (text, is_plain) = simple_command(text.trim_end_matches('\\'), shell);
    let exact = match shell {
        Shell::Cmd | Shell::Power => shlex::split(&text.replace('\\', "\\\\")),
        Shell::Posix | Shell::Notebook => shlex::split(text),
    };
    let mut command = Command { shell, is_inexact: exact.is_none() || !is_plain, ..Command::default() };
    let mut words =
        exact.unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect()).into_iter().peekable();
    while let Some(word) = words.next_if(|word| word == "export" || is_assignment(word)) {
        command.env.extend(word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    command.argv = words.collect();
    command
}

/// The flags, overrides and variables of a command. They have no span.
pub fn claims_of_command(command: &Command) -> Vec<Claim> {
    let mut claims: Vec<_> = command.env.iter().map(|(name, value)| claim(name, value, Style::Env)).collect();
    let mut words = command.argv.iter().skip(1).peekable();
    while let Some(word) = words.next() {
        let pair = word.split_once('=').filter(|(name, _)| !name.is_empty() && !name.contains([' ', '/']));
        match pair {
            Some((name, value)) if is_flag(name) => {
                claims.push(claim(name, value, Style::Flag));
                claims.extend(items(value));
            }
            Some((name, value)) if is_assignment(word) && super::is_variable(name) => {
                claims.push(claim(name, value, Style::Env));
            }
            Some(_) if items(word).len() > 1 => claims.extend(items(word)),
            Some((name, value)) => claims.push(claim(name, value, Style::Override)),
            None if let Some((name, value)) = joined_short_flag(word) => claims.push(claim(name, value, Style::Flag)),
            None if is_flag(word) => {
                let is_a_value = |next: &&String| {
                    let is_an_override = next.contains('=') && !next.contains(' ') && !names::takes_free_text(word);
                    !is_flag(next) && !next.ends_with(".py") && !is_an_override
                };
                claims.push(match words.next_if(is_a_value) {
                    Some(first) if names::takes_modules(word) => {
                        let names =
                            [first].into_iter().chain(std::iter::from_fn(|| words.next_if(is_a_value))).join(",");
                        claim(word, &names, Style::Flag)
                    }
                    Some(value) => claim(word, value, Style::Flag),
                    None => Claim { is_bare: true, ..claim(word, "true", Style::Flag) },
                });
            }
            None if is_yacs_key(word) => {
                claims.extend(words.next_if(|next| !is_flag(next)).map(|value| claim(word, value, Style::Override)));
            }
            None => {}
        }
    }
    claims.splice(0..0, bare_model(command).map(|name| claim("model_name_or_path", name, Style::Phrase)));
    claims.retain(|claim| is_plain_name(&claim.name));
    // Of an option that is given twice, the last counts.
    let mut claims: Vec<_> = claims.into_iter().rev().unique_by(|claim| claim.name.clone()).collect();
    claims.reverse();
    claims
}

/// The model, where a program takes it under no telling name: `vllm serve NAME`, `llama-server -m NAME.gguf`.
pub fn bare_model(command: &Command) -> Option<&str> {
    let before_it = |program: &str, word: &str| match program {
        "vllm" | "sglang" => word == "serve",
        "ollama" => word == "run",
        "litgpt" => !word.starts_with('-'),
        _ => false,
    };
    let mut triples = command.argv.iter().map(String::as_str).tuple_windows();
    let after_subcommand =
        triples.find(|(program, word, _)| before_it(file_name(program), word)).map(|(.., name)| name);
    let is_gguf = |(flag, name): &(&str, &str)| *flag == "-hf" || (*flag == "-m" && name.ends_with(".gguf"));
    let after_flag = || command.argv.iter().map(String::as_str).tuple_windows().find(is_gguf).map(|(_, name)| name);
    after_subcommand.filter(|name| !name.starts_with('-')).or_else(after_flag)
}

fn claim(name: &str, value: &str, style: Style) -> Claim {
    let value = context_in_words(name, value).unwrap_or_else(|| Value::read(value));
    Claim::new(name, value, style, None).with_authority(Authority::Command)
}

/// To vLLM `8k` is 8,000 and `8K` is 8,192. `auto` is -1: as much as fits.
fn context_in_words(name: &str, value: &str) -> Option<Value> {
    let units = [('k', 1e3), ('K', 1024.0), ('m', 1e6), ('M', 1_048_576.0)];
    let scaled = units.into_iter().find_map(|(mark, unit)| Some(value.strip_suffix(mark)?.parse::<f64>().ok()? * unit));
    let count = scaled.or((value == "auto").then_some(-1.0))?;
    Param::from(Lever::ContextLength).is_named(name).then_some(Value::Integer(count as i64))
}

/// The pairs in `pretrained=gpt2,max_length=512`.
fn items(list: &str) -> Vec<Claim> {
    let pairs: Option<Vec<_>> = list.split(',').map(|item| item.split_once('=')).collect();
    pairs.into_iter().flatten().map(|(name, value)| claim(name, value, Style::Item)).collect()
}

/// `-b256`.
fn joined_short_flag(word: &str) -> Option<(&str, &str)> {
    word.split_at_checked(2).filter(|(name, value)| is_flag(name) && Value::read(value).count().is_some())
}

/// yacs takes trailing `SOLVER.IMS_PER_BATCH 8`.
fn is_yacs_key(word: &str) -> bool {
    let first = word.split(['.', '_']).next().unwrap_or_default();
    first.len() < word.len() && !first.is_empty() && first.bytes().all(|byte| byte.is_ascii_uppercase())
}
