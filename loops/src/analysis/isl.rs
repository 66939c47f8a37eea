//! The one door to isl. Questions are integer sets written as text, and each has a budget.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_long, c_ulong, c_void};
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// How many of isl's operations one question may take.
const OPERATIONS: c_ulong = 100_000;
/// What all of one kernel's questions may cost. One that is answered costs 1, and one that is not costs `GIVE_UP`.
const BUDGET: u32 = 4000;
const GIVE_UP: u32 = 200;
const MAX_TEXT: usize = 8000;

const ON_ERROR_CONTINUE: c_int = 1;
const DIM_SET: c_int = 3;

type Object = *mut c_void;

unsafe extern "C" {
    fn isl_ctx_alloc() -> Object;
    fn isl_ctx_free(ctx: Object);
    fn isl_ctx_set_max_operations(ctx: Object, most: c_ulong);
    fn isl_ctx_reset_operations(ctx: Object);
    fn isl_ctx_last_error(ctx: Object) -> c_int;
    fn isl_ctx_reset_error(ctx: Object);
    fn isl_options_set_on_error(ctx: Object, policy: c_int) -> c_int;
    fn isl_set_read_from_str(ctx: Object, text: *const c_char) -> Object;
    fn isl_set_subtract(set: Object, other: Object) -> Object;
    fn isl_set_sample_point(set: Object) -> Object;
    fn isl_set_dim_max_val(set: Object, position: c_int) -> Object;
    fn isl_point_is_void(point: Object) -> c_int;
    fn isl_point_get_coordinate_val(point: Object, kind: c_int, position: c_int) -> Object;
    fn isl_point_free(point: Object) -> Object;
    fn isl_val_is_int(value: Object) -> c_int;
    fn isl_val_cmp_si(value: Object, other: c_long) -> c_int;
    fn isl_val_get_num_si(value: Object) -> c_long;
    fn isl_val_free(value: Object) -> Object;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Empty,
    /// The coordinates of a member.
    Member(Vec<i64>),
    /// The budget ran out.
    Unknown,
}

/// Its clones share one budget.
#[derive(Clone, Default)]
pub struct Solver(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    /// Made at the first question.
    ctx: Option<Object>,
    spent: u32,
    answers: FxHashMap<Vec<String>, Answer>,
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some(ctx) = self.ctx {
            // SAFETY: every object of the context was freed by the question that made it.
            unsafe { isl_ctx_free(ctx) }
        }
    }
}

impl State {
    /// Runs `ask` on the first set less the others. It must free the set, which is null after an error.
    fn with_set<T>(&mut self, sets: &[String], ask: impl FnOnce(Object) -> T) -> Option<T> {
        if self.spent >= BUDGET || sets.iter().any(|text| text.len() > MAX_TEXT) {
            return None;
        }
        let texts: Vec<CString> =
            sets.iter().map(|text| CString::new(text.as_str()).ok()).collect::<Option<_>>()?;
        // SAFETY: isl's functions take over their object arguments, and pass null on.
        unsafe {
            let ctx = *self.ctx.get_or_insert_with(|| isl_ctx_alloc());
            isl_options_set_on_error(ctx, ON_ERROR_CONTINUE);
            isl_ctx_reset_error(ctx);
            isl_ctx_reset_operations(ctx);
            let read = |text: &CString| isl_set_read_from_str(ctx, text.as_ptr());
            isl_ctx_set_max_operations(ctx, OPERATIONS);
            let set = texts.iter().map(read).reduce(|set, other| isl_set_subtract(set, other))?;
            let answer = ask(set);
            let sound = isl_ctx_last_error(ctx) == 0 && !set.is_null();
            self.spent += if sound { 1 } else { GIVE_UP };
            sound.then_some(answer)
        }
    }
}

/// Takes over a value; gives it if it is an integer of modest size.
unsafe fn integer(value: Object) -> Option<i64> {
    // SAFETY: the caller passes a value or null.
    unsafe {
        let modest = isl_val_is_int(value) == 1
            && isl_val_cmp_si(value, 1 << 62) < 0
            && isl_val_cmp_si(value, -1 << 62) > 0;
        let number = modest.then(|| isl_val_get_num_si(value));
        isl_val_free(value);
        number
    }
}

impl Solver {
    /// Looks for a member of the first set that is in none of the others. All have `dimensions` coordinates.
    pub fn sample(&self, sets: Vec<String>, dimensions: usize) -> Answer {
        let mut state = self.0.borrow_mut();
        if let Some(answer) = state.answers.get(&sets) {
            return answer.clone();
        }
        // SAFETY: the point takes over the set, is only read while it is known to exist, and is freed.
        let answer = state.with_set(&sets, |set| unsafe {
            let point = isl_set_sample_point(set);
            let coordinate =
                |at| integer(isl_point_get_coordinate_val(point, DIM_SET, at as c_int)).unwrap_or(0);
            let answer = match isl_point_is_void(point) {
                0 => Answer::Member((0..dimensions).map(coordinate).collect()),
                1 => Answer::Empty,
                _ => Answer::Unknown,
            };
            isl_point_free(point);
            answer
        });
        let answer = answer.unwrap_or(Answer::Unknown);
        state.answers.insert(sets, answer.clone());
        answer
    }

    /// The greatest value of one coordinate, if it has one.
    pub fn maximum(&self, set: String, position: usize) -> Option<i64> {
        // SAFETY: the value takes over the set.
        self.0
            .borrow_mut()
            .with_set(&[set], |set| unsafe { integer(isl_set_dim_max_val(set, position as c_int)) })?
    }
}
