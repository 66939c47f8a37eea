//! Finds pairs of accesses that may touch one place, in iterations that are related in a given way.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::formula::{Formula, Side};
use super::isl::Answer;
use super::{Access, Use, accesses};
use crate::Problem;
use crate::context::{Context, Role};
use crate::tree::{ArrayId, Expr, Frame, Kind, Loop, Stmt, Tree, Var, heads, inside};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Less,
    Equal,
    Greater,
    Unequal,
}

/// How the iterations of two accesses are related: in any one of these ways, each a list of comparisons between
/// a value in the first and a value in the second.
#[derive(Clone, Debug, Default)]
pub struct Order(pub Vec<Vec<(Expr, Sign, Expr)>>);

impl Order {
    pub fn any() -> Order {
        Order(vec![Vec::new()])
    }

    /// Each variable in the first iteration compares in this way with itself in the second.
    pub fn of(signs: &[(Var, Sign)]) -> Order {
        Order(vec![signs.iter().map(|&(var, sign)| (var.into(), sign, var.into())).collect()])
    }

    /// The first access runs before the second, where the outermost `same` loops are at one iteration.
    pub fn before(first: &Access, second: &Access, same: usize) -> Order {
        let (mut ways, mut equal) = (Vec::new(), Vec::new());
        for head in first.common(second).skip(same) {
            ways.push([equal.as_slice(), &[(head.var.into(), Sign::Less, head.var.into())]].concat());
            equal.push((head.var.into(), Sign::Equal, head.var.into()));
        }
        ways.extend(first.precedes(second).then_some(equal));
        Order(ways)
    }
}

/// Which pairs of updates with one operation are no conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Updates {
    Commute,
    CommuteIfAtomic,
    Conflict,
}

/// What a search for conflicts holds fixed.
pub struct Question {
    /// The loops that are at one iteration for both accesses.
    pub same: Vec<Var>,
    /// What may change between the two accesses.
    pub written: FxHashSet<ArrayId>,
    pub updates: Updates,
}

/// The variables of a path's loops.
pub fn vars(path: &[Frame]) -> Vec<Var> {
    heads(path).map(|head| head.var).collect()
}

impl Question {
    /// About the accesses of one run of `body`.
    pub fn within(body: &[Stmt], path: &[Frame]) -> Question {
        Question { same: vars(path), written: body.written(), updates: Updates::Commute }
    }

    pub fn with(self, updates: Updates) -> Question {
        Question { updates, ..self }
    }

    /// Whether an expression has the same value for both accesses.
    pub fn is_steady(&self, cx: &Context, expr: &Expr) -> bool {
        let changes = |array| {
            let hidden = !cx[array].is_variable() && self.written.contains(&ArrayId::UNKNOWN);
            hidden || self.written.contains(&array) || array == ArrayId::UNKNOWN
        };
        expr.vars().all(|var| self.same.contains(&var) || cx.fetched.contains(&var))
            && !expr.reads().any(changes)
    }

    fn ignores(&self, a: &Access, b: &Access) -> bool {
        let alike = a.array == b.array && a.place.ty == b.place.ty && a.array != ArrayId::UNKNOWN;
        match (a.how, b.how, self.updates) {
            (Use::Read, Use::Read, _) => true,
            (Use::Update(x) | Use::Atomic(x), Use::Update(y) | Use::Atomic(y), Updates::Commute) => {
                alike && x == y
            }
            (Use::Atomic(x), Use::Atomic(y), Updates::CommuteIfAtomic) => alike && x == y,
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Conflict {
    pub accesses: [Access; 2],
    /// The loop variables in two iterations that conflict, unless the budget ran out.
    iterations: Option<[Vec<(Var, i64)>; 2]>,
    /// Whether they surely do; otherwise nothing could prove that they do not.
    pub certain: bool,
}

impl Conflict {
    fn verbs(&self, cx: &Context) -> [String; 2] {
        self.accesses.each_ref().map(|access| {
            let verb = match access.how {
                Use::Read => "reads",
                Use::Write => "writes",
                _ => "updates",
            };
            match cx[access.array].role {
                Role::Scalar => format!("{verb} a variable"),
                Role::Outside => format!("{verb} {}", cx[access.array].name),
                _ => format!("{verb} `{}`", cx.show(&access.place)),
            }
        })
    }

    /// One line on the two accesses and their iterations.
    pub fn describe(&self, cx: &Context) -> String {
        let [first, second] = self.verbs(cx);
        let Some(iterations) = &self.iterations else {
            return format!(
                "one iteration {first} and another {second}, and the analysis ran out of its budget"
            );
        };
        let [one, other] = iterations.each_ref().map(|values| {
            let list =
                values.iter().map(|(var, value)| format!("{} = {value}", cx.var_name(*var))).join(", ");
            if list.is_empty() { "the kernel".into() } else { format!("iteration ({list})") }
        });
        format!(
            "{one} {first} and {other} {second}, which {} the same place",
            if self.certain { "are" } else { "may be" }
        )
    }

    /// The error for a step that this conflict forbids.
    pub fn refuse(&self, cx: &Context, message: &str) -> Box<Problem> {
        let mut problem = Problem::new("unsafe-step", Default::default(), message);
        problem.labels = self.accesses.iter().map(|access| access.span).zip(self.verbs(cx)).dedup().collect();
        problem.notes.push(self.describe(cx));
        problem
    }
}

impl Context {
    /// The first pair of accesses that may touch one place in iterations that `order` allows, one of them writing.
    ///
    /// If there is none, the caller may rely on that, so arguments that would conflict if they were the same view
    /// may no longer be.
    pub fn conflict(
        &mut self,
        question: &Question,
        firsts: &[Access],
        seconds: &[Access],
        order: impl Fn(&Access, &Access) -> Order,
    ) -> Option<Conflict> {
        let writes: Vec<&Access> = seconds.iter().filter(|access| access.writes()).collect();
        let all: Vec<&Access> = seconds.iter().collect();
        let pairs =
            firsts.iter().flat_map(|a| if a.writes() { &all } else { &writes }.iter().map(move |&b| (a, b)));
        let mut views = Vec::new();
        for (a, b) in pairs.filter(|(a, b)| !question.ignores(a, b)) {
            if a.array == b.array || self.hides(a.array, b.array) || self.hides(b.array, a.array) {
                if let Some(conflict) = self.meet(question, a, b, &order(a, b)) {
                    return Some(conflict);
                }
            } else if self.same_view.contains(&(a.array.min(b.array), a.array.max(b.array))) {
                views.push((a, b));
            }
        }
        for (a, b) in views {
            let pair = (a.array.min(b.array), a.array.max(b.array));
            if self.same_view.contains(&pair) && self.meet(question, a, b, &order(a, b)).is_some() {
                self.same_view.retain(|kept| *kept != pair);
            }
        }
        None
    }

    /// Whether two accesses, taken to be of one array, may overlap.
    pub fn meet(&self, question: &Question, a: &Access, b: &Access, order: &Order) -> Option<Conflict> {
        let steady = |expr: &Expr| question.is_steady(self, expr);
        if order.0.iter().all(|way| plainly_apart(&a.place, &b.place, way, &steady)) {
            return None;
        }
        let mut formula = Formula::new(&steady, &|_| true);
        formula.assume_promises(self);
        for (access, side) in [(a, Side::First), (b, Side::Second)] {
            formula.enter(&access.path, side);
            formula.assume(access.place.guard(), side);
        }
        overlap(&mut formula, &a.place, &b.place);
        relate(&mut formula, order);
        let iterations = match formula.solve(self) {
            Answer::Empty => return None,
            Answer::Unknown => None,
            Answer::Member(point) => Some([(a, Side::First), (b, Side::Second)].map(|(access, side)| {
                access
                    .heads()
                    .filter_map(|head| Some((head.var, point[formula.position(&head.var.into(), side)?])))
                    .collect()
            })),
        };
        let affine = |access: &Access| {
            access.place.indices().is_some_and(|indices| !indices.iter().any(|index| index.loads))
        };
        Some(Conflict {
            accesses: [a.clone(), b.clone()],
            iterations,
            certain: formula.exact && affine(a) && affine(b),
        })
    }

    /// The accesses of a loop through which one iteration could affect another.
    pub fn shared_accesses(&self, nest: &Loop, path: &[Frame]) -> (Question, Vec<Access>) {
        let own = nest.body.declared();
        let mut all = accesses(&nest.body, &inside(path, &nest.head));
        all.retain(|access| !own.contains(&access.array) && self[access.array].role != Role::Partial);
        (Question::within(&nest.body, path), all)
    }

    /// A conflict between two iterations of a loop, in one iteration of those around it.
    pub fn carried(&mut self, nest: &Loop, path: &[Frame], updates: Updates) -> Option<Conflict> {
        let (question, mut all) = self.shared_accesses(nest, path);
        let order = Order::of(&[(nest.head.var, Sign::Less)]);
        // Arrays that are only read cannot conflict, and they are most of the accesses.
        let mut written =
            all.iter().filter(|access| access.writes()).map(|access| access.array).collect_vec();
        written.dedup();
        all.retain(|access| written.iter().any(|&array| self.may_alias(array, access.array)));
        if nest.head.trusted {
            // The user's word is about distinct arguments.
            let params: Vec<Access> =
                all.iter().filter(|access| self[access.array].is_param()).cloned().collect();
            self.conflict(&question, &params, &params, |a, b| {
                if a.array == b.array { Order::default() } else { order.clone() }
            });
            let reduces = |access: &Access| updates == Updates::Conflict && access.reads() && access.writes();
            all.retain(|access| self[access.array].is_variable() || reduces(access));
        }
        self.conflict(&question.with(updates), &all, &all, |_, _| order.clone())
    }

    /// Whether a loop's iterations may run side by side, its reductions apart.
    pub fn is_parallel(&mut self, nest: &Loop, path: &[Frame]) -> bool {
        !nest.breaks() && self.carried(nest, path, Updates::Commute).is_none()
    }

    /// Whether every run of `read` finds what one of the `writes` stored earlier, with the outermost `depth` frames
    /// at one iteration. The writes must not be in a loop that can end early.
    pub fn is_covered(&self, question: &Question, depth: usize, read: &Access, writes: &[&Access]) -> bool {
        let Some(wanted) = read.place.indices() else { return false };
        let steady = |expr: &Expr| question.is_steady(self, expr);
        let mut formula = Formula::new(&steady, &|_| true);
        formula.assume_promises(self);
        formula.enter(&read.path, Side::First);
        formula.assume(read.place.guard(), Side::First);
        // Whatever the writes share with the read must be a coordinate before any is projected out.
        let enter = |formula: &mut Formula, write: &Access, side| {
            let stored = write.place.indices().unwrap_or_default().iter().chain([&write.place.args[1]]);
            let shared = write.path.iter().zip(read.path.iter()).skip(depth).take_while(|pair| match pair {
                (Frame::If(a), Frame::If(b)) => a == b,
                _ => false,
            });
            formula.enter(&write.path[depth + shared.count()..], side);
            for (stored, wanted) in stored.zip(wanted.iter().chain([&read.place.args[1]])) {
                let equal = format!("{} = {}", formula.int(stored, side), formula.int(wanted, Side::First));
                formula.add(equal);
            }
        };
        let parts = writes.iter().flat_map(|write| {
            let frames = write.path.iter().flat_map(|frame| match frame {
                Frame::Loop(head) => vec![&head.lo, &head.hi],
                Frame::If(condition) => vec![condition],
                Frame::Launch => Vec::new(),
            });
            frames.chain(&write.place.args[1..]).flat_map(Expr::nodes).filter(|node| steady(node))
        });
        for node in parts.chain(&read.place.args[1..]).filter(|node| node.ty == kcc_ir::Type::I64) {
            formula.int(node, Side::First);
        }
        let needed = formula.take(formula.coordinates());
        let coordinates = formula.coordinates();
        let mut sets = vec![needed];
        for write in writes.iter().filter(|write| write.place.ty.size() >= read.place.ty.size()) {
            formula.exact = true;
            enter(&mut formula, write, Side::Second);
            let reversed = Order::before(write, read, question.same.len()).0.into_iter().map(|way| {
                way.into_iter()
                    .map(|(a, sign, b)| (b, if sign == Sign::Less { Sign::Greater } else { sign }, a))
                    .collect()
            });
            relate(&mut formula, &Order(reversed.collect()));
            let set = formula.take_second(coordinates);
            sets.extend(formula.exact.then_some(set));
        }
        self.solver.sample(sets, coordinates) == Answer::Empty
    }
}

/// Settles the commonest cases, which is much quicker than isl.
fn plainly_apart(a: &Expr, b: &Expr, way: &[(Expr, Sign, Expr)], steady: &dyn Fn(&Expr) -> bool) -> bool {
    let (Some(first), Some(second)) = (a.indices(), b.indices()) else { return false };
    if let (Some(x), Some(y)) = (a.args[1].as_int(), b.args[1].as_int())
        && (x + i64::from(a.ty.size()) <= y || y + i64::from(b.ty.size()) <= x)
    {
        return true;
    }
    first.iter().zip(second).any(|(x, y)| {
        let tells_apart = |(var, sign, other): &(Expr, Sign, Expr)| {
            let factor = x.factor_of(var);
            let is_var = var == other && matches!(var.kind, Kind::Var(_));
            is_var
                && *sign != Sign::Equal
                && (1..1 << 24).contains(&factor.unsigned_abs())
                && steady(&(x - var * factor))
        };
        if x == y { way.iter().any(tells_apart) } else { steady(x) && (x - y).as_int().is_some() }
    })
}

fn overlap(formula: &mut Formula, a: &Expr, b: &Expr) {
    let (Some(first), Some(second)) = (a.indices(), b.indices()) else { return };
    for (x, y) in first.iter().zip(second) {
        let equal = format!("{} = {}", formula.int(x, Side::First), formula.int(y, Side::Second));
        formula.add(equal);
    }
    if a.args[1].as_int().is_none() || b.args[1].as_int().is_none() {
        let (x, y) = (formula.int(&a.args[1], Side::First), formula.int(&b.args[1], Side::Second));
        formula.add(format!("{x} < {y} + {} and {y} < {x} + {}", b.ty.size(), a.ty.size()));
    }
}

fn relate(formula: &mut Formula, order: &Order) {
    let mut compare = |(a, sign, b): &(Expr, Sign, Expr)| {
        let sign = ["<", "=", ">", "!="][*sign as usize];
        format!(" and {} {sign} {}", formula.int(a, Side::First), formula.int(b, Side::Second))
    };
    let ways =
        order.0.iter().map(|way| format!(" or (0 = 0{})", way.iter().map(&mut compare).join(""))).join("");
    formula.add(format!("(0 = 1{ways})"));
}
