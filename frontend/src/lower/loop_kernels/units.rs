//! Lowers `gemm.products` for the automatic scheduler, which puts its own statements in place of `result`.

use crate::lower::builtins::{Builtin, Call, builtin};
use crate::lower::value::Val;
use crate::lower::{Lower, Res};
use kcc_ir::{ArrayType, Layout, Op, ParamKind, Span, Terminator, Type, ValueType};
use kcc_loops::{MatrixUnit, RESULT};

const MARKS: [Builtin; 2] = [
    builtin("result", "layer i j value", |lower, call| mark(lower, call, true)),
    builtin("share", "layer i j value", |lower, call| mark(lower, call, false)),
];

fn mark(lower: &mut Lower, call: &Call, is_whole: bool) -> Res<Val> {
    let args = [0, 1, 2, 3].map(|at| lower.scalar(&call[at], if at < 3 { Type::I64 } else { Type::F32 }));
    let args = args.into_iter().chain([Ok(lower.b.bool(is_whole))]).collect::<Res<Vec<_>>>()?;
    lower.b.emit(Op::Extern(RESULT.into()), &args, &[]);
    Ok(Val::None)
}

impl Lower {
    /// `None` if the target has no matrix instruction.
    pub(super) fn matrix_unit(
        &mut self,
        kernel: &str,
        span: Span,
        element: Type,
        is_c: [bool; 2],
    ) -> Option<MatrixUnit> {
        *self = Lower::new(std::mem::take(&mut self.world), self.main);
        (self.unchecked, self.b.span, self.b.func.span) = (true, span, span);
        let form = self.quietly(|this| this.library_member("gemm/mma", "FORM"))?;
        matches!(form, Val::Str(_)).then_some(())?;
        self.quietly(|this| {
            let mut size =
                |name| this.library_member("gemm", name).and_then(|val| this.int_in(&val, name, 0..=1 << 20));
            let (tile, threads) = ([size("ROWS")?, size("COLUMNS")?], size("THREADS")? as u32);
            let (cluster, blocks, any_order) = (size("CLUSTER")?, size("BLOCKS")?, size("ANY_ORDER")? == 1);
            let (shared_bytes, workspace_bytes) = (size("SHARED_BYTES")?, size("WORKSPACE_BYTES")?);

            let array = |element, rank, layout| {
                ParamKind::Array(ArrayType { element: ValueType::Scalar(element), rank, layout })
            };
            let mut add = |name: &str, kind| this.add_parameter(&name.into(), kind, None);
            let mut args = ["a", "b"].map(|name| add(name, array(element, 3, Layout::Strided))).to_vec();
            let workspace = (workspace_bytes > 0).then(|| add("workspace", array(Type::U8, 1, Layout::C)));
            let pieces = add("pieces", ParamKind::Value(ValueType::Scalar(Type::I64)));
            args.extend([Val::Builtin(&MARKS[0]), workspace.unwrap_or(Val::None)]);
            args.extend(is_c.map(|is_c| Val::Str(if is_c { "C" } else { "F" }.into())));
            args.extend([pieces, Val::Builtin(&MARKS[1])]);
            this.call_library("gemm", "products", args)?;
            this.b.terminate(Terminator::Yield(Default::default()));
            let function = this.take_function(kernel)?;
            Ok(MatrixUnit {
                function,
                tile,
                any_order,
                threads,
                cluster,
                blocks,
                shared_bytes,
                workspace_bytes,
            })
        })
    }
}
