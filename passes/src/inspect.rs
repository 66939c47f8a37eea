//! What a kernel's author might want to change, by place in the source.

use kcc_ir::{Axis, Function, Op, Prim, Span, Type};

use crate::slope::{Slope, Slopes, global_access};

/// A warp's access is spread over more sectors than it needs once neighbours are this many bytes apart.
const SECTOR_BYTES: u64 = 32;

/// A place may be listed several times.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// The index checks that are made on the device.
    pub checks: Vec<Span>,
    /// The accesses to global memory in which threads that are neighbours along `x` are far apart.
    pub uncoalesced: Vec<Span>,
    /// Arithmetic in `f64`.
    pub f64_uses: Vec<Span>,
}

pub fn inspect(func: &Function) -> Findings {
    let (mut findings, slopes) = (Findings::default(), Slopes::of(func));
    for inst in func.walk(func.body).map(|inst| &func[inst]) {
        let is_far = |(pointer, _)| match slopes.along(pointer, Axis::X) {
            Slope::By(bytes) => bytes.unsigned_abs() >= SECTOR_BYTES,
            other => other == Slope::Scaled,
        };
        let is_wide = inst.args.iter().chain(&inst.results).any(|&value| func.ty(value) == Type::F64);
        let list = match inst.op {
            Op::Bounds(_) => &mut findings.checks,
            Op::Prim(Prim::Select) => continue,
            Op::Prim(_) | Op::Cast if is_wide => &mut findings.f64_uses,
            _ if global_access(func, inst).is_some_and(is_far) => &mut findings.uncoalesced,
            _ => continue,
        };
        list.push(inst.span);
    }
    findings
}
