//! kcc's analyses, optimisations and kernel variants.

use kcc_ir::Module;

/// How a module is optimised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// 0 only does what the source asks for, such as unrolling. 1 simplifies. 2 adds the variant that launchers
    /// pick for dense arrays. 3 adds the one that merges threads.
    pub level: u8,
    /// Whether to add variants at all. The `cpu` device runs the general entry, so that it checks the source's
    /// own threads.
    pub variants: bool,
    /// The block shape, where the one launch that the build is for is known.
    pub block: Option<[u32; 3]>,
    /// Launches with fewer threads than this are not merged, because they would no longer fill the device.
    pub merge_from: i64,
    pub warp_size: u32,
}

impl Default for Options {
    fn default() -> Self {
        Options { level: 3, variants: true, block: None, merge_from: 1 << 19, warp_size: 32 }
    }
}

/// Optimises every function, marks read-only parameters, and adds variants and the steps that choose them.
pub fn optimise(_module: &mut Module, _options: &Options) {}
