//! NVIDIA's architectures.

use std::fmt;

use kcc_backend_llvm::Occupancy;

/// One compute capability, and the limits of one of its multiprocessors.
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Chip {
    capability: u32,
    /// Ten times the PTX version to write: no later than it must be, so that old drivers load it.
    ptx: u32,
    warps: u32,
    blocks: u32,
    shared_kib: u32,
}

const fn chip(capability: u32, ptx: u32, warps: u32, blocks: u32, shared_kib: u32) -> Chip {
    Chip { capability, ptx, warps, blocks, shared_kib }
}

const CHIPS: &[Chip] = &[
    chip(75, 70, 32, 16, 64),
    chip(80, 70, 64, 32, 164),
    chip(86, 71, 48, 16, 100),
    chip(87, 74, 48, 16, 164),
    chip(88, 90, 48, 16, 100),
    chip(89, 78, 48, 24, 100),
    chip(90, 80, 64, 32, 228),
    chip(100, 86, 64, 32, 228),
    chip(103, 88, 64, 32, 228),
    chip(110, 90, 48, 24, 228),
    chip(120, 87, 48, 24, 100),
    chip(121, 88, 48, 24, 100),
];

/// Each suffix of a name, the first capability that has it, and the PTX version that it needs.
const SUFFIXES: [(&str, u32, u32); 3] = [("", 0, 0), ("a", 90, 0), ("f", 100, 88)];

/// An NVIDIA architecture. Prints as its name; later ones sort last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sm {
    chip: &'static Chip,
    suffix: usize,
}

impl fmt::Display for Sm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "sm_{}", self.number())
    }
}

impl Sm {
    /// `sm_75`, whose PTX every later card loads.
    pub const OLDEST: Sm = Sm { chip: &CHIPS[0], suffix: 0 };

    /// The architecture with a name such as `sm_90` or `sm_90a`.
    pub fn parse(name: &str) -> Option<Sm> {
        Sm::all().find(|sm| sm.to_string() == name)
    }

    /// Every architecture, oldest first.
    pub fn all() -> impl Iterator<Item = Sm> {
        let all = CHIPS.iter().flat_map(|chip| (0..SUFFIXES.len()).map(move |suffix| Sm { chip, suffix }));
        all.filter(|sm| sm.capability() >= SUFFIXES[sm.suffix].1)
    }

    /// The best architecture for a card of this capability (90 for an H100), which may be newer than kcc.
    pub fn for_card(capability: u32) -> Option<Sm> {
        // `sm_90a` has the faster matrix instructions.
        let suffix = usize::from(capability == 90);
        CHIPS.iter().rfind(|chip| chip.capability <= capability).map(|chip| Sm { chip, suffix })
    }

    /// 90 for `sm_90` and `sm_90a`.
    pub fn capability(self) -> u32 {
        self.chip.capability
    }

    pub fn warp_size(self) -> u32 {
        32
    }

    /// The most threads that a multiprocessor runs at once.
    pub fn resident_threads(self) -> u32 {
        self.chip.warps * self.warp_size()
    }

    /// The name without `sm_`.
    pub(crate) fn number(self) -> String {
        format!("{}{}", self.capability(), SUFFIXES[self.suffix].0)
    }

    pub(crate) fn ptx_version(self) -> u32 {
        self.chip.ptx.max(SUFFIXES[self.suffix].2)
    }

    pub(crate) fn occupancy(self, block_threads: u32, registers: u32, shared_bytes: u32) -> Occupancy {
        let (chip, block_warps) = (self.chip, block_threads.div_ceil(32));
        // Four register files of 512 a lane, handed out in eights.
        let warps = chip.warps.min(4 * (512 / registers.max(1).next_multiple_of(8)));
        // From sm_80 on, the system takes 1 KiB of each block's shared memory.
        let (reserved, unit) = if chip.capability >= 80 { (1024, 128) } else { (0, 256) };
        let shared = (shared_bytes + reserved).max(1).next_multiple_of(unit);
        let blocks = chip.blocks.min(warps / block_warps).min(chip.shared_kib * 1024 / shared);
        Occupancy { warps: blocks * block_warps, most_warps: chip.warps, block_threads }
    }
}
