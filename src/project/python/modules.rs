//! Parses a file, and finds the project's module that an import names.

use ruff_python_ast::token::{TokenKind, Tokens};
use ruff_python_ast::{PySourceType, Stmt};
use ruff_python_parser::parse_unchecked_source;

use super::{Follower, Scope};
use crate::facts::Value;
use crate::project::store::{folder_of, joined};
use crate::project::values::Held;

/// For each byte of its source.
const SIZE_OF_A_TREE: usize = 12;

impl<'a> Follower<'a, '_> {
    /// Runs a module once, and gives its scope.
    pub(super) fn load(&mut self, file: usize, name: &str) -> Option<usize> {
        if let Some(module) = self.modules.get(&file) {
            return Some(*module);
        }
        let scope = self.new_module(file, name);
        let body = self.parse(file, PySourceType::Python)?;
        let outer = (std::mem::take(&mut self.is_unsure), std::mem::take(&mut self.reader.uses.is_evaluating));
        let was_conditional = std::mem::take(&mut self.is_conditional);
        self.block(body, scope);
        self.is_conditional = was_conditional;
        (self.is_unsure, self.reader.uses.is_evaluating) = outer;
        Some(scope.table)
    }

    pub(super) fn load_cells(&mut self, file: usize) {
        let scope = self.new_module(file, "__main__");
        let first = self.reader.uses.count();
        for statement in self.parse(file, PySourceType::Ipynb).unwrap_or_default() {
            // A name that a later cell sets anew outdates the earlier cells' uses of it.
            let set_anew = statement.as_assign_stmt().and_then(|assignment| assignment.targets.first()?.as_name_expr());
            set_anew.iter().for_each(|name| self.reader.uses.forget_readings(&name.id, first));
            let start = self.reader.uses.count();
            self.block(std::slice::from_ref(statement), scope);
            if let Some(name) = set_anew {
                self.member(Held::Table(scope.table), &name.id);
            }
            self.reader.uses.put_first(start, first);
        }
    }

    fn new_module(&mut self, file: usize, name: &str) -> Scope {
        let table = self.reader.heap.table(None);
        let path = self.reader.store.path(file).to_owned();
        self.modules.insert(file, table);
        self.reader.heap.set(table, "__name__", Value::Text(name.to_owned()).into());
        self.reader.heap.set(table, "__file__", Value::Text(path).into());
        Scope { table, file }
    }

    /// A notebook's cells may be half written, so what parses of them is taken.
    fn parse(&mut self, file: usize, kind: PySourceType) -> Option<&'a [Stmt]> {
        if !self.reader.store.allowance.spend(SIZE_OF_A_TREE * self.reader.store.text(file).len()) {
            return None;
        }
        self.reader.in_job.insert(file);
        let parsed = parse_unchecked_source(self.reader.store.text(file), kind);
        if is_too_deep(parsed.tokens()) {
            // Dropping such a tree would overflow the stack.
            std::mem::forget(parsed);
            self.reader.store.note_too_complex(file);
            return None;
        }
        if let Some(error) = parsed.errors().first().filter(|_| kind == PySourceType::Python) {
            self.reader.store.note_syntax_error(file, "Python 3", error.location.start().into());
            return None;
        }
        let body = &self.trees.alloc(parsed.into_syntax()).body;
        self.bodies.push((file, body));
        Some(body)
    }

    /// Parses a module that the job imports, and did not use on the way to its failure.
    pub(super) fn add_to_survey(&mut self, name: &str) {
        if let Some(file) = self.module_file(name).filter(|file| !self.reader.in_job.contains(file)) {
            self.parse(file, PySourceType::Ipynb);
        }
    }

    /// The dotted name that `from ..a import` stands for in a file.
    pub(super) fn absolute(&self, file: usize, level: u32, module: Option<&str>) -> String {
        let folder = (0..level).fold(self.reader.store.path(file), |path, _| folder_of(path));
        let package = if level == 0 { "" } else { folder };
        package.split('/').chain(module).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
    }

    /// An import is followed only once something uses it.
    pub(super) fn imported(&mut self, held: Held) -> Held {
        let Held::Import(name) = held else { return held };
        self.deeper(|this| {
            if let Some(module) = this.module_file(&name).and_then(|file| this.load(file, &name)) {
                return Held::Table(module);
            }
            let Some((parent, member)) = name.rsplit_once('.') else { return Held::Outside(name) };
            let module = this.imported(Held::Import(parent.into())).table();
            let own = module.and_then(|module| this.reader.heap.get(module, member)).cloned();
            own.filter(|own| !matches!(own, Held::Import(again) if *again == name))
                .map_or(Held::Outside(name), |own| this.imported(own))
        })
    }

    pub(super) fn module_file(&mut self, name: &str) -> Option<usize> {
        let path = name.replace('.', "/");
        let mut paths =
            self.roots.iter().flat_map(|root| [".py", "/__init__.py"].map(|ending| joined(root, &path) + ending));
        paths.find_map(|path| self.reader.store.open(&path))
    }

    /// A path that the job opens.
    pub(super) fn file_at(&mut self, path: &str) -> Option<usize> {
        let folder = self.reader.folder.clone();
        // One that goes up could fit from any folder, so only the job's and the script's are tried.
        let guesses = if path.starts_with("../") { 1 } else { self.roots.len() };
        let roots = self.roots.iter().take(guesses).map(String::as_str);
        let roots: Vec<_> = [folder.as_str(), ""].into_iter().chain(roots).collect();
        let exact = roots.iter().find_map(|root| self.reader.store.open(&joined(root, path)));
        exact.or_else(|| self.reader.store.open_by_ending(path, &roots, |_| true).filter(|_| path.starts_with('/')))
    }
}

/// Brackets and blocks nest a tree, and so does a long chain of operators.
fn is_too_deep(tokens: &Tokens) -> bool {
    const MAX_OPEN: usize = 100;
    const MAX_CHAIN: usize = 1500;
    let (mut outer, mut chain) = (Vec::new(), 0);
    tokens.iter().any(|token| {
        match token.kind() {
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace | TokenKind::Indent => outer.push(chain),
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace | TokenKind::Dedent => {
                chain = outer.pop().unwrap_or(chain) + 1
            }
            TokenKind::Comma | TokenKind::Newline => chain = outer.last().copied().unwrap_or(0),
            TokenKind::Comment | TokenKind::NonLogicalNewline => {}
            _ => chain += 1,
        }
        outer.len() > MAX_OPEN || chain > MAX_CHAIN
    })
}
