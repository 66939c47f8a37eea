//! Rough instruction counts, which bound how much code a pass may copy or run needlessly.

use kcc_ir::{Function, InstData, Lowering, Op, Prim, Region};

/// About how many machine instructions an instruction takes, apart from its regions.
pub fn of(func: &Function, inst: &InstData) -> u64 {
    match inst.op {
        Op::Prim(Prim::Rsqrt) => 3,
        Op::Prim(prim) if prim.info().lowering == Lowering::Library => {
            5 * u64::from(func.ty(inst.args[0]).size())
        }
        Op::Prim(Prim::FloorDiv | Prim::Mod) if func.as_const(inst.args[1]).is_none() => 20,
        Op::Prim(Prim::Div | Prim::Sqrt) if func.ty(inst.args[0]).size() == 8 => 24,
        Op::Prim(Prim::Div | Prim::Sqrt) => 8,
        Op::Bounds(_) | Op::Assert(_) | Op::For(_) => 4,
        Op::Print(_) | Op::Extern(_) => 40,
        Op::Address(_) => 0,
        _ => 1,
    }
}

/// The size of the code in and under a region.
pub fn size(func: &Function, region: Region) -> u64 {
    func.walk(region).map(|inst| of(func, &func[inst])).sum()
}
