//! Run-time loops. The types of the variables that go round one are found by lowering its body until they settle.

use super::control::{Live, in_turn};
use super::frame::Variable;
use super::join::{Kind, Mark};
use super::value::{Range, Val};
use super::{Lower, Res, Stop};
use crate::{Code, limits};
use itertools::Itertools;
use kcc_ir::{ForInfo, Op, Terminator, Type, Unroll, Value};

/// Types only widen, so they settle unless a tuple grows with each iteration.
const ATTEMPTS: usize = 24;

/// Loop variables that start as a non-negative constant, and may yet turn out to be `u64`.
#[derive(Default)]
pub(crate) struct Guesses {
    values: Vec<Value>,
    /// How often one of them has been let into a join with a `u64`.
    relied_on: usize,
}

impl Guesses {
    pub fn excuse(&mut self, val: &Val) -> bool {
        let guessed = matches!(val, Val::Scalar(value) if self.values.contains(value));
        self.relied_on += usize::from(guessed);
        guessed
    }
}

/// The slots that a loop's body may assign.
pub(crate) struct Changes<'a> {
    pub slots: Vec<usize>,
    /// What may be read from the top of an iteration on.
    pub live: Live<'a>,
}

/// A variable that goes round a loop.
struct Carried {
    slot: usize,
    /// `None` until something is assigned to it.
    kind: Option<Kind>,
}

/// How far the lowering has got, so that an attempt can be taken back.
struct Checkpoint {
    variables: Vec<Variable>,
    diagnostics: usize,
    uses: usize,
    arrivals: Vec<usize>,
}

impl Lower {
    fn checkpoint(&self) -> Checkpoint {
        let arrivals = self.targets.iter().map(|target| target.arrivals.len()).collect();
        let (diagnostics, uses) = (self.world.diagnostics.len(), self.world.uses.len());
        Checkpoint { variables: self.variables().to_vec(), diagnostics, uses, arrivals }
    }

    fn roll_back(&mut self, to: &Checkpoint) {
        self.set_variables(to.variables.clone());
        self.world.diagnostics.truncate(to.diagnostics);
        self.world.uses.truncate(to.uses);
        self.targets
            .iter_mut()
            .zip(&to.arrivals)
            .for_each(|(target, &count)| target.arrivals.truncate(count));
    }

    /// Lowers something only to learn what it gives. Nothing that it emits, assigns or reports is kept.
    pub fn dry_run<T>(&mut self, work: impl FnOnce(&mut Self) -> Res<T>) -> Option<T> {
        let (start, region, span) = (self.checkpoint(), self.b.new_region(), self.b.span);
        let result = self.inside(region, work);
        if !self.fatal {
            self.roll_back(&start);
        }
        self.b.span = span;
        result.ok()
    }

    /// A `For` over a range, whose body gets the index, or else an endless `Loop`.
    pub fn repeat(
        &mut self,
        range: Option<(&Range, ForInfo)>,
        changes: &Changes,
        body: &mut dyn FnMut(&mut Self, Option<Value>) -> Res,
    ) -> Res {
        let (live, dead): (Vec<usize>, _) =
            changes.slots.iter().partition(|&&slot| changes.live.is_none_or(|it| it.contains(slot)));
        dead.iter().for_each(|&slot| self.frame().variables[slot] = Variable::default());
        let (mark, start) = (self.mark(), self.checkpoint());
        let entry = |slot: usize| start.variables[slot].value.as_ref();
        let first_guess = |slot| Carried { slot, kind: entry(slot).map(|val| self.kind_of(val)) };
        let mut carried = live.into_iter().map(first_guess).collect_vec();

        for attempt in 0..ATTEMPTS {
            let region = self.b.new_region();
            let index = range.as_ref().map(|_| self.b.add_param(region, Type::I64));
            let (guessed, relied_on) = (self.guesses.values.len(), self.guesses.relied_on);
            for &Carried { slot, ref kind } in &carried {
                let value = kind.as_ref().map(|kind| kind.assemble(&mut |ty| self.b.add_param(region, ty)));
                if let (0, Some(Val::Scalar(value)), Some(initial)) = (attempt, &value, entry(slot))
                    && (self.known_int(initial).is_some_and(|it| it >= 0) || self.guesses.excuse(initial))
                {
                    self.guesses.values.push(*value);
                }
                let partial =
                    if entry(slot).is_none() { Some(mark.span) } else { start.variables[slot].partial };
                self.frame().variables[slot] = Variable { value: value.or(Some(0.into())), partial };
            }
            let (at_head, made_guesses) = (self.variables().to_vec(), self.guesses.values.len() > guessed);
            let end = self.inside(region, |this| body(this, index));
            self.b.span = mark.span;

            let settled =
                end == Err(Stop::Jumped) || self.settle(&mut carried, &start.variables, &at_head, mark);
            self.guesses.values.truncate(guessed);
            if self.fatal {
                return Err(Stop::Error);
            } else if !settled || made_guesses && self.guesses.relied_on > relied_on {
                self.roll_back(&start);
                continue;
            } else if end == Err(Stop::Error) {
                return end;
            }

            if end.is_ok() {
                let last = self.variables().to_vec();
                let values = self.inside(region, |this| this.carry_all(&carried, &last))?;
                self.b.func.regions[region].terminator = Terminator::Yield(values.into());
            }
            let initial = self.carry_all(&carried, &start.variables)?;
            let Some((range, info)) = range else {
                self.b.append(Op::Loop, &initial, &[region], &[]);
                return Err(Stop::Jumped);
            };
            self.check_unrolling(range)?;
            let types = initial.iter().map(|&value| self.b.ty(value)).collect_vec();
            let args = [&[range.start, range.stop, range.step], &initial[..]].concat();
            let inst = self.b.append(Op::For(info), &args, &[region], &types);
            let results = self.b.func[inst].results.clone();
            let (mut next, mut variables) = (in_turn(&results), at_head);
            for Carried { slot, kind } in &carried {
                variables[*slot].value = kind.as_ref().map(|kind| kind.assemble(&mut next));
                if self.trip_count(range).is_some_and(|trips| trips > 0) && end.is_ok() {
                    variables[*slot].partial = self.variables()[*slot].partial;
                }
            }
            self.set_variables(variables);
            return Ok(());
        }
        self.refuse(Code::Join, "the types of this loop's variables change with every iteration")
    }

    /// The kind that carries all the numbers in a value, constants too, and nothing else.
    pub fn kind_of(&mut self, val: &Val) -> Kind {
        let mark = self.mark();
        match val {
            Val::Tuple(tuple) => Kind::Tuple(tuple.items.iter().map(|item| self.kind_of(item)).collect()),
            Val::Vec(_) | Val::Struct(..) => self.join_carried(&[val], mark),
            _ if val.is_number() => self.join_carried(&[val], mark),
            _ => Kind::Same(val.clone()),
        }
    }

    /// Widens the kinds to hold what the body left. True if none had to be.
    fn settle(
        &mut self,
        carried: &mut [Carried],
        entry: &[Variable],
        at_head: &[Variable],
        mark: Mark,
    ) -> bool {
        let mut settled = true;
        for Carried { slot, kind } in carried {
            let [initial, head, last] =
                [entry, at_head, self.variables()].map(|all| all[*slot].value.clone());
            let (Some(head), Some(last)) = (head, last) else { continue };
            if matches!(last, Val::Poison) || kind.is_none() && last.is(&head) {
                continue;
            }
            let head = kind.is_some().then_some(&head);
            let mut wider = self.join(&initial.iter().chain(head).chain([&last]).collect_vec(), mark);
            if initial.is_none() {
                wider = self.or_zero(wider, mark);
            }
            settled &= kind.as_ref() == Some(&wider);
            *kind = Some(wider);
        }
        settled
    }

    fn carry_all(&mut self, carried: &[Carried], variables: &[Variable]) -> Res<Vec<Value>> {
        let mut values = Vec::new();
        for Carried { slot, kind } in carried {
            kind.iter()
                .try_for_each(|kind| self.carry(variables[*slot].value.as_ref(), kind, &mut values))?;
        }
        Ok(values)
    }

    pub fn trip_count(&self, range: &Range) -> Option<i128> {
        let [start, stop, step] =
            [range.start, range.stop, range.step].map(|value| self.b.func.as_int(value));
        (stop? - start? + step? - step?.signum()).checked_div(step?).map(|trips| trips.max(0))
    }

    fn check_unrolling(&mut self, range: &Range) -> Res {
        let too_many = self.trip_count(range).is_some_and(|trips| trips > limits::UNROLL.into());
        if range.info.unroll == Unroll::Full && too_many {
            return self.over_limit("unrolled iterations", limits::UNROLL);
        }
        Ok(())
    }
}
