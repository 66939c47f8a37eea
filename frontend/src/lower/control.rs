//! Run-time branches, and the jumps of `break`, `continue` and `return`.

use super::frame::Variable;
use super::join::{Kind, Mark};
use super::value::Val;
use super::{Lower, Res, Stop};
use crate::limits;
use crate::syntax::variables::Slots;
use itertools::Itertools;
use kcc_ir::{Op, Region, Terminator, Type, Value};

/// Control at the end of a region, with what it knows.
pub(crate) struct Path {
    region: Region,
    pub variables: Vec<Variable>,
    value: Val,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Jump {
    Break,
    Continue,
    Return,
    /// The test of a `while` loop has failed.
    Finish,
}

/// The end of a construct that jumps can reach.
pub(crate) struct Target {
    jump: Jump,
    /// The frame whose statements may jump here.
    frame: Option<usize>,
    pub arrivals: Vec<Path>,
}

/// The variables that may be read after a construct. `None` is all of them.
pub(crate) type Live<'a> = Option<&'a Slots>;

/// How several paths' variables and values are carried to where they meet.
struct Meeting {
    /// By slot; `None` for a variable that no path assigns, or that is dead.
    kinds: Vec<Option<Kind>>,
    value: Kind,
}

impl Lower {
    fn path(&self, value: Val) -> Path {
        Path { region: self.b.current(), variables: self.variables().to_vec(), value }
    }

    /// Lowers `work` into `region`, which only some threads may enter.
    pub fn inside<T>(&mut self, region: Region, work: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        if self.control_depth >= limits::CONTROL_DEPTH {
            return self.over_limit("nested branches and loops", limits::CONTROL_DEPTH);
        }
        let outer = self.b.switch_to(region);
        self.control_depth += 1;
        let result = work(self);
        self.control_depth -= 1;
        self.b.switch_to(outer);
        result
    }

    /// Runs one of two arms. Their variables and values are joined.
    pub fn branch(
        &mut self,
        condition: Value,
        live: Live,
        mut arm: impl FnMut(&mut Self, bool) -> Res<Val>,
    ) -> Res<Val> {
        if let Some(known) = self.b.func.as_int(condition) {
            return arm(self, known == 1);
        }
        let (mark, before) = (self.mark(), self.variables().to_vec());
        let regions = [self.b.new_region(), self.b.new_region()];
        let yes = self.inside(regions[0], |this| arm(this, true).map(|value| this.path(value)));
        self.set_variables(before);
        let no = self.inside(regions[1], |this| arm(this, false).map(|value| this.path(value)));
        self.b.span = mark.span;
        match (yes, no) {
            (Err(Stop::Error), _) | (_, Err(Stop::Error)) => Err(Stop::Error),
            (Ok(yes), Ok(no)) => {
                let paths = [yes, no];
                let meeting = self.meet(&paths, live, mark);
                let types = self.send(&paths, &meeting, |_, values| Terminator::Yield(values.into()))?;
                let results = self.choose(condition, regions, &types);
                Ok(self.arrive(&paths, &meeting, &results, mark))
            }
            (Ok(path), _) | (_, Ok(path)) => {
                // The arm that goes on needs no branch of its own, so nothing has to be carried out of it.
                let rest = std::mem::take(&mut self.b.func.regions[path.region].insts);
                self.b.func.regions[path.region].terminator = Terminator::Yield(Default::default());
                self.b.append(Op::If, &[condition], &regions, &[]);
                let current = self.b.current();
                self.b.func.regions[current].insts.extend(rest);
                self.set_variables(path.variables);
                Ok(path.value)
            }
            _ => {
                self.b.append(Op::If, &[condition], &regions, &[]);
                Err(Stop::Jumped)
            }
        }
    }

    /// An `If`, or selections where its arms do nothing but yield.
    fn choose(&mut self, condition: Value, [yes, no]: [Region; 2], types: &[Type]) -> Vec<Value> {
        let func = &self.b.func;
        if func[yes].insts.is_empty() && func[no].insts.is_empty() {
            let pairs =
                func[yes].terminator.args().iter().copied().zip(func[no].terminator.args().iter().copied());
            return pairs.collect_vec().into_iter().map(|(a, b)| self.b.select(condition, a, b)).collect();
        }
        let inst = self.b.append(Op::If, &[condition], &[yes, no], types);
        self.b.func[inst].results.to_vec()
    }

    /// `yes` or `no`, both already computed, with no branch.
    pub fn select(&mut self, condition: Value, yes: &Val, no: &Val) -> Res<Val> {
        let kind = self.join(&[yes, no], self.mark());
        let (mut a, mut b) = (Vec::new(), Vec::new());
        self.carry(Some(yes), &kind, &mut a)?;
        self.carry(Some(no), &kind, &mut b)?;
        let chosen = a.into_iter().zip(b).map(|(a, b)| self.b.select(condition, a, b)).collect_vec();
        let result = kind.assemble(&mut in_turn(&chosen));
        self.usable(&result).map(|()| result)
    }

    fn meet(&mut self, paths: &[Path], live: Live, mark: Mark) -> Meeting {
        let kind = |slot: usize| {
            let assigned = paths.iter().filter_map(|path| path.variables[slot].value.as_ref()).collect_vec();
            if assigned.is_empty() || live.is_some_and(|live| !live.contains(slot)) {
                return None;
            }
            let kind = self.join(&assigned, mark);
            Some(if assigned.len() < paths.len() { self.or_zero(kind, mark) } else { kind })
        };
        let kinds = (0..paths[0].variables.len()).map(kind).collect();
        Meeting { kinds, value: self.join(&paths.iter().map(|path| &path.value).collect_vec(), mark) }
    }

    /// Ends each path with the values that it carries; returns their types.
    fn send(
        &mut self,
        paths: &[Path],
        meeting: &Meeting,
        end: impl Fn(Region, Vec<Value>) -> Terminator,
    ) -> Res<Vec<Type>> {
        let mut types = Vec::new();
        for path in paths {
            let mut values = Vec::new();
            self.inside(path.region, |this| {
                for (variable, kind) in path.variables.iter().zip(&meeting.kinds) {
                    kind.iter()
                        .try_for_each(|kind| this.carry(variable.value.as_ref(), kind, &mut values))?;
                }
                this.carry(Some(&path.value), &meeting.value, &mut values)
            })?;
            types = values.iter().map(|&value| self.b.ty(value)).collect();
            self.b.func.regions[path.region].terminator = end(path.region, values);
        }
        Ok(types)
    }

    fn arrive(&mut self, paths: &[Path], meeting: &Meeting, results: &[Value], mark: Mark) -> Val {
        let mut next = in_turn(results);
        let variable = |(slot, kind): (usize, &Option<Kind>)| {
            let gap = |variable: &Variable| {
                if variable.value.is_none() { Some(mark.span) } else { variable.partial }
            };
            let partial = paths.iter().find_map(|path| gap(&path.variables[slot]));
            Variable { value: kind.as_ref().map(|kind| kind.assemble(&mut next)), partial }
        };
        let variables = meeting.kinds.iter().enumerate().map(variable).collect();
        self.set_variables(variables);
        meeting.value.assemble(&mut next)
    }

    /// Lowers `work`, whose end one kind of jump leads to. It becomes a `Block` only if a jump needs one.
    pub fn labelled(&mut self, jump: Jump, live: Live, work: impl FnOnce(&mut Self) -> Res<Val>) -> Res<Val> {
        let (mark, outer) = (self.mark(), self.b.current());
        let start = self.b.func[outer].insts.len();
        self.targets.push(Target {
            jump,
            frame: self.calls.last().map(|call| call.frame),
            arrivals: Vec::new(),
        });
        let end = work(self);
        let mut paths = self.targets.pop().expect("it was pushed above").arrivals;
        self.b.span = mark.span;
        match end {
            Err(Stop::Error) => return end,
            _ if paths.is_empty() => return end,
            Ok(value) => paths.push(self.path(value)),
            Err(Stop::Jumped) => {}
        }
        if let [Path { region, .. }] = paths[..]
            && region == outer
        {
            let only = paths.swap_remove(0);
            self.set_variables(only.variables);
            return Ok(only.value);
        }

        let body = self.b.new_region();
        self.b.func.regions[body].insts = self.b.func.regions[outer].insts.split_off(start);
        // A jump further out may have ended the region too, and now ends the block's.
        self.b.func.regions[body].terminator = std::mem::take(&mut self.b.func.regions[outer].terminator);
        let further = self.targets.iter_mut().flat_map(|target| target.arrivals.last_mut());
        further.chain(&mut paths).filter(|path| path.region == outer).for_each(|path| path.region = body);

        let meeting = self.meet(&paths, live, mark);
        let end = |region, values: Vec<Value>| match region == body {
            true => Terminator::Yield(values.into()),
            false => Terminator::Leave(body, values.into()),
        };
        let types = self.send(&paths, &meeting, end)?;
        let block = self.b.append(Op::Block, &[], &[body], &types);
        let results = self.b.func[block].results.clone();
        Ok(self.arrive(&paths, &meeting, &results, mark))
    }

    /// Goes to the innermost target of its kind in the current call. `None` if there is none.
    pub fn jump(&mut self, jump: Jump, value: Val) -> Option<Stop> {
        let (path, frame) = (self.path(value), self.calls.last().map(|call| call.frame));
        let target = self.targets.iter_mut().rfind(|target| target.jump == jump && target.frame == frame)?;
        target.arrivals.push(path);
        Some(Stop::Jumped)
    }
}

/// Hands out values in order, whatever type is asked for.
pub(crate) fn in_turn(values: &[Value]) -> impl FnMut(Type) -> Value + '_ {
    let mut values = values.iter().copied();
    move |_| values.next().expect("there is a value for each leaf")
}
