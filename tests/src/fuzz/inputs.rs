//! Random launches: dense, strided, reversed, misaligned and overlapping arrays, of sizes that nearly agree.

use std::fmt;

use fastrand::Rng;
use itertools::Itertools;
use kcc::driver::{self, Arg, Array, Device, Memory, Shape};
use kcc::ir::{ArrayType, Const, Layout, ParamKind, Signature, Type, ValueType};

use super::generate::Frame;

pub struct Inputs {
    pub shape: Shape,
    /// Each one's element, and its bytes.
    buffers: Vec<(ValueType, Vec<u8>)>,
    values: Vec<(String, Input)>,
}

enum Input {
    Scalar(Const),
    View(View),
}

/// In elements.
#[derive(Clone, Debug)]
struct View {
    buffer: usize,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
}

pub fn block(frame: Frame, random: &mut Rng) -> [u32; 3] {
    let shapes: &[[u32; 2]] = match frame {
        Frame::Team => &[[32, 1], [64, 1], [96, 1], [128, 1], [256, 1], [256, 1]],
        Frame::Tile => &[[16, 16]],
        Frame::Loops => &[[1, 1]],
        Frame::Volume => return [[4, 4, 4], [8, 2, 1], [3, 5, 2]][random.usize(..3)],
        Frame::Plane => &[[4, 4], [8, 2], [3, 5], [32, 2], [16, 16], [32, 8]],
        _ => &[[1, 1], [7, 1], [16, 1], [32, 1], [64, 1], [128, 1], [256, 1]],
    };
    let [x, y] = shapes[random.usize(..shapes.len())];
    [x, y, 1]
}

fn scalar(ty: Type, random: &mut Rng) -> Const {
    let (is_edge, small) = (random.u32(..8) == 0, random.i64(-12..24));
    if ty.is_float() {
        let edges = [f64::NAN, f64::INFINITY, -0.0, 1e-40, 0.1, -3e9, 1e30];
        return Const::float(
            ty,
            if is_edge { edges[random.usize(..edges.len())] } else { small as f64 / 4.0 },
        );
    }
    let power = [1, -1][random.usize(..2)] << [15, 16, 30, 31, 32, 62][random.usize(..6)];
    let edges =
        [ty.range().0 as i64, ty.range().1 as i64, random.i64(..), power + small / 4, random.i32(..).into()];
    Const::int(ty, if is_edge { edges[random.usize(..edges.len())] } else { small })
}

impl Inputs {
    pub fn new(signature: &Signature, frame: Frame, block: [u32; 3], random: &mut Rng) -> Inputs {
        let is_flat = matches!(frame, Frame::Line | Frame::Strided | Frame::Team);
        let rows = match random.u32(..8) {
            // Enough to fill a block of merged threads.
            0 | 1 if frame == Frame::Line => random.usize(1024..1400),
            0..4 if frame != Frame::Volume => 1 << random.u32(2..if is_flat { 10 } else { 7 }),
            _ => random.usize(1..if frame == Frame::Volume { 17 } else { 70 }),
        };
        let columns = if !is_flat && frame != Frame::Volume && random.bool() {
            (1 << random.u32(2..6)) + random.usize(..4) / 3
        } else {
            random.usize(1..9)
        };
        // Half of the launches are what the fast variants are for.
        let is_tidy = random.bool();
        let blocks = |extent: usize, threads: u32| extent.div_ceil(threads as usize) as u32;
        let grid = match frame {
            Frame::Plane | Frame::Tile => {
                [blocks(rows.max(columns), block[0]), blocks(rows.max(columns), block[1]), 1]
            }
            Frame::Volume => block.map(|threads| blocks(8, threads)),
            Frame::Strided => [random.u32(1..10), 1, 1],
            Frame::Loops => [1; 3],
            _ => [(blocks(rows, block[0]) + random.u32(..4)).saturating_sub(1).max(1), 1, 1],
        };
        let mut inputs = Inputs { shape: Shape::new(grid, block), buffers: Vec::new(), values: Vec::new() };
        for param in &signature.params {
            let mut near = |size: usize| {
                if random.u32(..if is_tidy { 40 } else { 16 }) == 0 {
                    size + random.usize(..3) - 1
                } else {
                    size
                }
            };
            let length = if ["wide", "spread"].contains(&&*param.name) { 4 * rows } else { rows };
            let extents = [near(length), near(columns)];
            let input = match &param.kind {
                ParamKind::Value(ValueType::Scalar(ty)) => Input::Scalar(match &*param.name {
                    "n" | "m" => Const::int(*ty, extents[0] as i64),
                    // As large as a variant may take an index to be.
                    "s" if random.u32(..4) == 0 => Const::int(*ty, random.i64(-(1 << 31)..1 << 31)),
                    _ => scalar(*ty, random),
                }),
                ParamKind::Array(array) => {
                    let view = inputs.view(array, &extents[..array.rank as usize], is_tidy, random);
                    // Atomics are free of races only among themselves.
                    let overlapping = inputs
                        .overlap(&view, &array.element, random)
                        .filter(|_| !["sums", "tally"].contains(&&*param.name));
                    if param.name == "tally" {
                        inputs.buffers[view.buffer].1.fill(0);
                    }
                    Input::View(overlapping.unwrap_or(view))
                }
                other => unreachable!("the generator makes no {other}"),
            };
            inputs.values.push((param.name.clone(), input));
        }
        inputs
    }

    /// A view of a new buffer, which has a margin on both sides.
    fn view(&mut self, array: &ArrayType, shape: &[usize], is_tidy: bool, random: &mut Rng) -> View {
        let is_free = !is_tidy && array.layout == Layout::Strided;
        let mut axes = (0..shape.len()).rev().collect_vec();
        if is_free && random.u32(..4) == 0 {
            axes.reverse();
        }
        let (mut strides, mut span, mut offset) =
            (vec![0; shape.len()], 1, 16 + usize::from(!is_tidy) * random.usize(..4));
        for axis in axes {
            let step: isize = if is_free { [1, 1, 1, 1, 2, 3, -1, -2][random.usize(..8)] } else { 1 };
            strides[axis] = step * span as isize;
            offset += strides[axis].min(0).unsigned_abs() * shape[axis].saturating_sub(1);
            span = strides[axis].unsigned_abs() * shape[axis].max(1) + usize::from(is_free && random.bool());
        }
        let (size, leaves) = (array.element.size() as usize, array.element.leaves());
        let mut bytes = vec![0; (span + 32) * size];
        for element in bytes.chunks_mut(size) {
            for &(at, ty) in &leaves {
                let size = ty.size() as usize;
                element[at as usize..][..size]
                    .copy_from_slice(&scalar(ty, random).bits.to_le_bytes()[..size]);
            }
        }
        self.buffers.push((array.element.clone(), bytes));
        View { buffer: self.buffers.len() - 1, offset, shape: shape.into(), strides }
    }

    /// Sometimes, the same view of an earlier argument's buffer, or one a little further on.
    fn overlap(&self, view: &View, element: &ValueType, random: &mut Rng) -> Option<View> {
        let bytes = self.buffers[view.buffer].1.len();
        let fits =
            |buffer: &usize| self.buffers[*buffer].0 == *element && self.buffers[*buffer].1.len() >= bytes;
        let buffer =
            random.choice((0..view.buffer).filter(fits).collect_vec()).filter(|_| random.u32(..5) == 0)?;
        Some(View { buffer, offset: view.offset + [0, 0, 0, 1, 4][random.usize(..5)], ..view.clone() })
    }

    /// Launches through `launch` on fresh copies, and returns every buffer's values, with all NaNs alike.
    pub fn run<E: From<driver::Error>>(
        &self,
        device: &Device,
        launch: impl FnOnce(&[Arg]) -> Result<(), E>,
    ) -> Result<Vec<Vec<Const>>, E> {
        let memories: Vec<_> =
            self.buffers.iter().map(|(_, bytes)| Memory::upload(device, bytes)).try_collect()?;
        let array = |view: &View| {
            let element = self.buffers[view.buffer].0.clone();
            let offset = view.offset * element.size() as usize;
            Array::new(&memories[view.buffer], element, offset, &view.shape, &view.strides)
        };
        let views = self
            .values
            .iter()
            .filter_map(|(_, input)| if let Input::View(view) = input { Some(view) } else { None });
        let arrays: Vec<_> = views.map(array).try_collect()?;
        let mut arrays = arrays.iter();
        let args = self.values.iter().filter_map(|(_, input)| match input {
            Input::Scalar(value) => Some(Arg::Scalar(*value)),
            Input::View(_) => arrays.next().map(Arg::Array),
        });
        launch(&args.collect_vec())?;
        device.synchronize()?;
        let read =
            |(memory, (element, _)): (&Memory, &(ValueType, _))| Ok(values(element, &memory.to_vec()?));
        memories.iter().zip(&self.buffers).map(read).collect()
    }
}

fn values(element: &ValueType, bytes: &[u8]) -> Vec<Const> {
    let (leaves, mut values) = (element.leaves(), Vec::new());
    for item in bytes.chunks(element.size() as usize) {
        for &(at, ty) in &leaves {
            let bits = item[at as usize..][..ty.size() as usize]
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let value = Const { ty, bits };
            values.push(if ty.is_float() && value.as_float().is_nan() {
                Const::float(ty, f64::NAN)
            } else {
                value
            });
        }
    }
    values
}

impl fmt::Display for Inputs {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "grid {:?}, block {:?}", self.shape.grid.0, self.shape.block.0)?;
        self.values.iter().try_for_each(|(name, input)| match input {
            Input::Scalar(value) => write!(out, ", {name} = {value}"),
            Input::View(View { buffer, offset, shape, strides }) => {
                write!(out, "\n  {name}: {shape:?} by {strides:?}, from element {offset} of buffer {buffer}")
            }
        })
    }
}
