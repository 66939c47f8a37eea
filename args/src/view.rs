//! Views of an array, written as in NumPy: `[1:-1, ::2]`, `[0]`, `[..., 3]`, `[None]`.

use itertools::Itertools;

use super::array::dense_strides;

/// One part of a subscript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// Picks one position and drops the axis.
    At(i64),
    /// Start, stop and step.
    Slice([Option<i64>; 3]),
    /// `...`: all the axes that the other parts leave.
    Rest,
    /// `None`: an axis of extent 1.
    NewAxis,
}

impl Index {
    pub(super) const ALL: Index = Index::Slice([None; 3]);

    /// Parses what stands between the brackets.
    pub(super) fn parse_all(text: &str) -> Result<Vec<Index>, String> {
        let text = text.trim().trim_end_matches(',');
        if matches!(text, "" | "()") {
            return Ok(Vec::new());
        }
        let parse = |part: &str| {
            let wrong = || format!("`{}` is not an index or a slice such as `1:-1`", super::abridge(part));
            Index::parse(part).ok_or_else(wrong)
        };
        text.split(',').map(str::trim).map(parse).collect()
    }

    fn parse(text: &str) -> Option<Index> {
        let number = |text: &str| super::literal::decimal(text)?.clamp(-(1 << 62), 1 << 62).try_into().ok();
        match text {
            "..." => Some(Index::Rest),
            "None" => Some(Index::NewAxis),
            _ if !text.contains(':') => number(text).map(Index::At),
            _ => {
                let mut bounds = [None; 3];
                for (at, part) in text.split(':').map(str::trim).enumerate() {
                    *bounds.get_mut(at)? = if part.is_empty() { None } else { Some(number(part)?) };
                }
                Some(Index::Slice(bounds))
            }
        }
    }
}

/// A strided part of a dense array. Everything counts elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// Where the first element is.
    pub offset: i64,
    /// The extent of each axis.
    pub shape: Vec<i64>,
    /// The step along each axis.
    pub strides: Vec<i64>,
}

impl View {
    /// Applies a subscript to a dense array.
    pub fn new(shape: &[usize], fortran: bool, subscript: &[Index]) -> Result<View, String> {
        let named = subscript.iter().filter(|index| matches!(index, Index::At(_) | Index::Slice(_))).count();
        let Some(rest) = shape.len().checked_sub(named) else {
            return Err(format!("the view has {named} indices, but the array's rank is {}", shape.len()));
        };
        let mut sides = subscript.split(|index| *index == Index::Rest);
        let (before, after) = (sides.next().unwrap_or(&[]), sides.next().unwrap_or(&[]));
        if sides.next().is_some() {
            return Err("a view can have only one `...`".into());
        }

        let strides = dense_strides(shape, fortran);
        let (mut view, mut axis) = (View { offset: 0, shape: Vec::new(), strides: Vec::new() }, 0);
        for index in [before, &vec![Index::ALL; rest], after].concat() {
            if index == Index::NewAxis {
                view.push(1, 0);
                continue;
            }
            view.take(index, shape[axis] as i64, strides[axis])
                .map_err(|why| format!("on axis {axis}, {why}"))?;
            axis += 1;
        }
        if view.shape.contains(&0) || shape.contains(&0) {
            view.offset = 0;
        }
        Ok(view)
    }

    fn push(&mut self, extent: i64, stride: i64) {
        self.shape.push(extent);
        self.strides.push(stride);
    }

    fn take(&mut self, index: Index, extent: i64, stride: i64) -> Result<(), String> {
        let from_start = |at: i64| if at < 0 { at + extent } else { at };
        match index {
            Index::At(at) if (0..extent).contains(&from_start(at)) => self.offset += from_start(at) * stride,
            Index::At(at) => return Err(format!("index {at} is out of range for an extent of {extent}")),
            Index::Slice([_, _, Some(0)]) => return Err("a slice's step cannot be zero".into()),
            Index::Slice([start, stop, step]) => {
                let step = step.unwrap_or(1);
                let (first, last) = if step > 0 { (0, extent) } else { (extent - 1, -1) };
                let clip = |at: i64| from_start(at).clamp(first.min(last), first.max(last));
                let (start, stop) = (start.map_or(first, clip), stop.map_or(last, clip));
                let count = ((stop - start + step - step.signum()) / step).max(0);
                self.offset += start * stride;
                // Only a step that is never taken can be so long that it overflows.
                self.push(count, stride.checked_mul(step).unwrap_or(stride));
            }
            Index::Rest | Index::NewAxis => {}
        }
        Ok(())
    }

    /// How many elements the view has.
    fn size(&self) -> i64 {
        self.shape.iter().product()
    }

    /// Whether the elements follow each other with no gap, in some order of the axes.
    pub(super) fn is_dense(&self) -> bool {
        let axes = self.strides.iter().zip(&self.shape).filter(|(_, extent)| **extent > 1).sorted();
        let grow = |size: i64, (&stride, &extent): (&i64, &i64)| (stride == size).then_some(size * extent);
        self.size() == 0 || axes.into_iter().try_fold(1, grow).is_some()
    }
}
