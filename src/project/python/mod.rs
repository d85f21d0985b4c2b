//! Follows a Python job from its first line to its failure, knowing only constants, configs and arguments.
//!
//! It computes nothing of the job's: a loop that copies no config is gone through once, and a library's result is unknown.

mod argparse;
mod builtins;
mod calls;
mod destination;
mod doubts;
mod environment;
mod expressions;
mod frameworks;
mod graphs;
mod libraries;
mod loops;
mod modules;
mod option_files;
mod options;
mod registries;
mod statements;
mod survey;
mod unsure;

use std::rc::Rc;

use fnv::{FnvHashMap, FnvHashSet};
use indexmap::IndexSet;
use ruff_python_ast::{ModModule, Stmt, StmtFunctionDef};
use typed_arena::Arena;

use super::Reader;
use super::arguments::Arguments;
use super::entry::Place;
use super::store::folder_of;
use super::values::Held;
use crate::facts::{Doubt, Site};

const MAX_NESTING: usize = 96;

#[derive(Clone, Copy)]
struct Scope {
    table: usize,
    file: usize,
}

struct Function<'a> {
    definition: &'a StmtFunctionDef,
    scope: Scope,
    /// The class that it is a method of.
    class: Option<usize>,
    calls: usize,
}

struct Follower<'a, 'f> {
    reader: &'a mut Reader<'f>,
    trees: &'a Arena<ModModule>,
    arguments: &'a Arguments,
    frames: &'a [Place],
    /// The folders that imports and paths are relative to.
    roots: Vec<String>,
    modules: FnvHashMap<usize, usize>,
    /// Each file that has been parsed.
    bodies: Vec<(usize, &'a [Stmt])>,
    functions: Vec<Function<'a>>,
    /// For each statement that is running, the first frame of the failure that is in it.
    stack: Vec<Option<usize>>,
    /// What a library keeps for the whole program: absl's flags, and wandb's config.
    shared: usize,
    /// The configs and parsed arguments, which may be handed whole to code that is not followed.
    configs: Vec<usize>,
    /// By the table that stands for each; `None` for one that a library made.
    parsers: FnvHashMap<Option<usize>, argparse::Parser>,
    /// Each dotted name that has been imported, in order.
    imports: IndexSet<Rc<str>>,
    /// The targets of assignments that were made here too, or that surely did not run.
    followed: FnvHashSet<Site>,
    returned: Option<Held>,
    jump: Option<loops::Jump>,
    may_have_jumped: bool,
    /// How many `break` and `continue` statements may have run.
    unsure_jumps: usize,
    /// What has been set, inside a body that may not have run to its end.
    changes: Option<Vec<unsure::Change>>,
    /// The function that is running returned in such a body, and may have gone on instead.
    is_return_unsure: bool,
    /// Inside a branch that may not have been taken.
    is_unsure: bool,
    /// The same, or inside a call from there, or a branch that only an assumed value chose.
    is_conditional: bool,
    /// The function that is running may have returned a value already.
    may_have_returned: bool,
    /// The greatest doubt of the values that the expression at hand has read.
    doubt: Option<Doubt>,
    has_failed: bool,
    nesting: usize,
}

/// Follows a script as it was started.
pub fn run(reader: &mut Reader<'_>, script: usize, arguments: &Arguments, frames: &[Place]) {
    follow(reader, script, arguments, frames, |follower| {
        follower.load(script, "__main__");
        follower.enter_frames();
    });
}

/// Takes all that a file sets, whether or not anything reads it.
pub fn run_whole(reader: &mut Reader<'_>, file: usize) {
    follow(reader, file, &Arguments::default(), &[], |follower| {
        let Some(module) = follower.load(file, "__main__") else { return };
        follower.use_everything_in(module);
    });
}

pub fn run_cells(reader: &mut Reader<'_>, file: usize) {
    follow(reader, file, &Arguments::default(), &[], |follower| follower.load_cells(file));
}

fn follow(
    reader: &mut Reader<'_>,
    script: usize,
    arguments: &Arguments,
    frames: &[Place],
    work: impl FnOnce(&mut Follower<'_, '_>),
) {
    let folder = folder_of(reader.store.path(script));
    let roots =
        itertools::Itertools::unique([folder, reader.folder.as_str(), "", folder_of(folder), "src"].into_iter())
            .map(str::to_owned)
            .collect();
    let (trees, shared) = (Arena::new(), reader.heap.table(None));
    let (modules, functions, stack, returned, is_unsure, has_failed, bodies, nesting) = Default::default();
    let mut follower = Follower {
        reader,
        trees: &trees,
        arguments,
        frames,
        roots,
        modules,
        functions,
        stack,
        shared,
        configs: vec![shared],
        parsers: FnvHashMap::default(),
        imports: IndexSet::default(),
        followed: FnvHashSet::default(),
        jump: None,
        may_have_jumped: false,
        unsure_jumps: 0,
        changes: None,
        is_return_unsure: false,
        returned,
        is_unsure,
        has_failed,
        bodies,
        is_conditional: false,
        may_have_returned: false,
        doubt: None,
        nesting,
    };
    work(&mut follower);
    follower.reader.uses.is_evaluating = false;
    for config in std::mem::take(&mut follower.configs) {
        follower
            .reader
            .heap
            .leaves(config)
            .0
            .iter()
            .for_each(|(path, held)| follower.reader.uses.of_passed(path, held));
    }
    follower.survey();
    if follower.reader.known.has_holders {
        follower.find_graphs();
    }
}

impl Follower<'_, '_> {
    /// Runs `work` one level deeper, unless the limits are reached or the failure is behind.
    fn deeper<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.has_failed || !self.reader.store.allowance.spend_steps(2) || self.nesting >= MAX_NESTING {
            return T::default();
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }

    /// Runs `work` as code for evaluation, if `name` says that it is.
    fn in_role_of<T>(&mut self, name: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.reader.uses.is_evaluating;
        self.reader.store.allowance.spend(name.len());
        self.reader.uses.is_evaluating |= super::uses::names_evaluation(name);
        let result = work(self);
        self.reader.uses.is_evaluating = before;
        result
    }

    /// A library calls some of a job's functions itself; the frames show which.
    fn enter_frames(&mut self) {
        for place in self.frames {
            let module = self.load(place.file, "");
            let held = module.and_then(|module| self.reader.heap.get(module, &place.function)).cloned();
            if let Some(Held::Function(function, _)) =
                held.filter(|held| matches!(held, Held::Function(own, _) if self.functions[*own].calls == 0))
            {
                let decorators =
                    self.functions[function].definition.decorator_list.iter().map(|own| name_of(&own.expression));
                // Typer makes flags of a command's parameters; click declares them beside it.
                match decorators.collect::<Vec<_>>()[..] {
                    ["command"] => self.call_with_options(function, &calls::Given::default()),
                    _ => self.call_function(function, None, calls::Given::unknown()),
                };
            }
        }
    }

    fn use_everything_in(&mut self, module: usize) {
        let entries = self.reader.heap.entries(module).into_iter();
        let classes = entries.filter_map(|(_, held)| if let Held::Class(class) = held { Some(class) } else { None });
        for table in [module].into_iter().chain(classes).collect::<Vec<_>>() {
            self.reader.heap.leaves(table).0.iter().for_each(|(path, held)| self.reader.uses.of_name(path, held));
        }
        for function in 0..self.functions.len() {
            if self.functions[function].calls == 0 {
                let result = self.call_function(function, None, calls::Given::unknown());
                self.configs.extend(result.table());
            }
        }
    }
}

/// The last name in `a`, `x.a` or `x.a(...)`.
fn name_of(expression: &ruff_python_ast::Expr) -> &str {
    match expression {
        ruff_python_ast::Expr::Name(name) => &name.id,
        ruff_python_ast::Expr::Attribute(attribute) => &attribute.attr,
        ruff_python_ast::Expr::Call(call) if !call.func.is_call_expr() => name_of(&call.func),
        _ => "",
    }
}
