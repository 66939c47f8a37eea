//! The abstract interpreter that checks a kernel and turns it into IR.

mod annotation;
mod array;
mod builtins;
mod call;
mod class;
mod compare;
mod constant;
mod control;
mod decorator;
mod describe;
mod discover;
mod entry;
mod expr;
mod extents;
mod finish;
mod frame;
mod iterate;
mod join;
mod lints;
mod loop_kernels;
mod looping;
mod members;
mod names;
mod number;
mod operator;
mod place;
mod print;
mod statement;
mod subscript;
mod top_level;
mod types;
mod value;

pub(crate) use names::prelude_names;

use crate::modules::{Modules, ScopeId};
use crate::syntax::ast::Name;
use crate::{Code, Diagnostic, Options, Use, limits};
use cranelift_entity::PrimaryMap;
use frame::{Env, Frame};
use kcc_ir::{Builder, FunctionKind, LaunchBounds, Message, Module, Op, Signature, Site, Span, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use value::Val;

/// Far more than are shown, since many are repeats. Past it, warnings are dropped and errors end the work.
const MOST_DIAGNOSTICS: usize = 25 * limits::MESSAGES;

/// Why evaluation did not give a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// An error has been reported.
    Error,
    /// Control does not get past this point.
    Jumped,
}

pub(crate) type Res<T = ()> = Result<T, Stop>;

/// What outlasts the lowering of one function.
#[derive(Default)]
pub(crate) struct World {
    pub options: Options,
    pub modules: Modules,
    pub diagnostics: Vec<Diagnostic>,
    pub uses: Vec<Use>,
    /// Each loop kernel's symbol and its scheduled loops, if they are wanted.
    pub schedules: Vec<(String, String)>,
    pub choices: Vec<Vec<i64>>,
    pub offers: crate::Offers,
    module: Module,
    /// The `-D` names that the program has.
    defines_used: FxHashSet<String>,
    /// The functions whose bodies have been checked, by the place of their names.
    instantiated: FxHashSet<Span>,
}

impl World {
    pub fn new(options: Options) -> World {
        let mut world = World { options, ..World::default() };
        world.modules.include_dirs = world.options.include_dirs.clone();
        world.modules.given = world.options.files.clone();
        world
    }

    /// All that has been lowered since the last call.
    pub fn take_module(&mut self) -> Module {
        Module { sources: self.modules.sources.clone(), ..std::mem::take(&mut self.module) }
    }

    pub fn unused_defines(&self) -> impl Iterator<Item = Diagnostic> {
        let unused = self.options.defines.iter().filter(|(name, _)| !self.defines_used.contains(name));
        unused.map(|(name, _)| {
            let names = self.modules.scopes.values().take(1).flat_map(|scope| scope.names.keys());
            let message = format!("`-D {name}` sets nothing, since the program has no such constant");
            Diagnostic::new(Code::UnusedDefine, message, Span::default()).suggest(name, names).warning()
        })
    }
}

/// The state of one function's lowering.
pub(crate) struct Lower {
    pub world: World,
    main: ScopeId,
    /// Its span is the place of every new instruction and message: in `stdlib/`, the user's call.
    b: Builder,
    frames: Vec<Frame>,
    env: Env,
    /// The calls that lead here.
    calls: Vec<call::Active>,
    /// Where `break`, `continue` and `return` can go.
    targets: Vec<control::Target>,
    /// Top-level values. They hold IR constants, so each function works out its own. `None` is in progress.
    globals: FxHashMap<(ScopeId, Name), Option<Val>>,
    /// What each site says. Those that survive are renumbered into the module.
    sites: PrimaryMap<Site, (Span, Message)>,
    unchecked: bool,
    /// A top-level value is being worked out, so loops run now.
    compile_time: bool,
    /// The variable that the expression in hand is assigned to.
    naming: Option<Name>,
    guesses: looping::Guesses,
    loop_kernel: Option<loop_kernels::LoopKernel>,
    widened: lints::Widened,
    /// How many run-time branches and loops enclose this point.
    control_depth: usize,
    depth: usize,
    steps: usize,
    /// A limit has been passed, so there is no going on to the next statement.
    fatal: bool,
}

impl Lower {
    fn builder() -> Builder {
        let kind = FunctionKind::Kernel(LaunchBounds::default());
        let mut b = Builder::new(String::new(), kind, Signature::default(), Span::default());
        // The body itself gets the top-level values, and the statements are added after them at the end.
        let statements = b.new_region();
        b.switch_to(statements);
        b
    }

    pub fn new(world: World, main: ScopeId) -> Lower {
        let b = Lower::builder();
        let (unchecked, env) = (world.options.unchecked, Env::top(main));
        let (frames, calls, targets, globals, sites, naming, guesses, widened) = Default::default();
        let (compile_time, control_depth, depth, steps, fatal) = Default::default();
        Lower {
            world,
            loop_kernel: None,
            main,
            b,
            frames,
            env,
            calls,
            targets,
            globals,
            sites,
            unchecked,
            naming,
            guesses,
            widened,
            compile_time,
            control_depth,
            depth,
            steps,
            fatal,
        }
    }

    /// Moves to a place in the source, unless that is in `stdlib/`.
    fn at(&mut self, span: Span) {
        if !self.in_library() {
            self.b.span = span;
        }
    }

    /// Counts one step, one level deeper.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        self.steps += 1;
        if self.fatal {
            return Err(Stop::Error);
        } else if self.depth >= limits::TOTAL_DEPTH {
            return self.over_limit("levels of nesting", limits::TOTAL_DEPTH);
        } else if self.steps > limits::STEPS {
            return self.over_limit("steps to compile a kernel", limits::STEPS);
        } else if self.b.func.insts.len() > limits::INSTRUCTIONS {
            return self.over_limit("instructions in a kernel", limits::INSTRUCTIONS);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn error(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(code, message, self.b.span)
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        if !diagnostic.is_error() && self.world.diagnostics.len() > MOST_DIAGNOSTICS {
            return;
        }
        let diagnostic = self.with_calls(diagnostic);
        self.world.diagnostics.push(diagnostic);
        self.fatal |= self.world.diagnostics.len() > MOST_DIAGNOSTICS + limits::MESSAGES;
    }

    fn errors(&self) -> usize {
        self.world.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count()
    }

    fn fail<T>(&mut self, error: Diagnostic) -> Res<T> {
        self.report(error);
        Err(Stop::Error)
    }

    fn refuse<T>(&mut self, code: Code, message: impl Into<String>) -> Res<T> {
        self.fail(self.error(code, message))
    }

    fn expected<T>(&mut self, wanted: &str, found: &Val) -> Res<T> {
        self.usable(found)?;
        self.refuse(Code::Type, format!("expected {wanted}, found `{}`", self.describe(found)))
    }

    /// Reports the error that a value may stand for.
    fn usable(&mut self, val: &Val) -> Res {
        match val {
            Val::Poison => Err(Stop::Error),
            Val::Conflict(error) => self.fail(Diagnostic { span: self.b.span, ..(**error).clone() }),
            _ => Ok(()),
        }
    }

    fn over_limit<T>(&mut self, what: &str, limit: impl std::fmt::Display) -> Res<T> {
        self.fatal = true;
        self.refuse(Code::Limit, format!("this is over the limit of {limit} {what}"))
    }

    /// Tries something, and forgets its errors.
    fn quietly<T>(&mut self, work: impl FnOnce(&mut Self) -> Res<T>) -> Option<T> {
        let (before, span) = (self.world.diagnostics.len(), self.b.span);
        let result = work(self);
        if !self.fatal {
            self.world.diagnostics.truncate(before);
        }
        self.b.span = span;
        result.ok()
    }

    fn site(&mut self, message: Message) -> Site {
        self.sites.push((self.b.span, message))
    }

    /// Faults at run time unless `condition` holds. Each `{}` of the template takes an `I64`.
    fn check(&mut self, condition: Value, template: &str, values: &[Value]) {
        if self.b.func.as_int(condition) != Some(1) {
            let site = self.site(Message::with_numbers(template));
            self.b.emit(Op::Assert(site), &[&[condition], values].concat(), &[]);
        }
    }
}
