//! Lowers `tiles.product` for the automatic scheduler, which puts its own statements in place of `result`.

use crate::lower::builtins::{Builtin, builtin};
use crate::lower::value::Val;
use crate::lower::{Lower, Res};
use itertools::Itertools;
use kcc_ir::{ArrayType, Layout, Op, ParamKind, Span, Terminator, Type, ValueType};
use kcc_loops::{MatrixUnit, RESULT};

const MARK: Builtin = builtin("result", "i j value", |lower, call| {
    let args = [(0, Type::I64), (1, Type::I64), (2, Type::F32)].map(|(at, ty)| lower.scalar(&call[at], ty));
    lower.b.emit(Op::Extern(RESULT.into()), &args.into_iter().collect::<Res<Vec<_>>>()?, &[]);
    Ok(Val::None)
});

impl Lower {
    /// `cpu` has no matrix units, but it should run what a card would.
    pub(super) fn matrix_unit(
        &mut self,
        kernel: &str,
        span: Span,
        element: Type,
        is_c: [bool; 2],
    ) -> Option<MatrixUnit> {
        let target = &self.world.options.target;
        (target == "cpu" || (target.starts_with("sm_") && !target.starts_with("sm_7"))).then_some(())?;
        *self = Lower::new(std::mem::take(&mut self.world), self.main);
        (self.unchecked, self.b.span, self.b.func.span) = (true, span, span);
        self.quietly(|this| {
            let matrix = ParamKind::Array(ArrayType {
                element: ValueType::Scalar(element),
                rank: 2,
                layout: Layout::Strided,
            });
            let integer = ParamKind::Value(ValueType::Scalar(Type::I64));
            let parameters = [("a", &matrix), ("b", &matrix), ("top", &integer), ("left", &integer)];
            let mut args =
                parameters.map(|(name, kind)| this.add_parameter(&name.into(), kind.clone(), None)).to_vec();
            args.push(Val::Builtin(&MARK));
            args.extend(is_c.map(|is_c| Val::Str(if is_c { "C" } else { "F" }.into())));
            this.call_library("tiles", "product", args)?;
            this.b.terminate(Terminator::Yield(Default::default()));
            let constant = |name| {
                this.library_member("tiles", name).and_then(|val| this.int_in(&val, name, 0..=1 << 20))
            };
            let sizes: Vec<i64> =
                ["ROWS", "COLUMNS", "THREADS", "SHARED_BYTES"].into_iter().map(constant).try_collect()?;
            let function = this.take_function(kernel)?;
            Ok(MatrixUnit {
                function,
                tile: [sizes[0], sizes[1]],
                threads: sizes[2] as u32,
                shared_bytes: sizes[3],
            })
        })
    }
}
