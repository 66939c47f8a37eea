//! What a function does through each pointer, so that memory it only reads needs no watching.

use super::Reg;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub written: bool,
    /// Every access covers whole, aligned cells of this many bytes.
    pub cell: u32,
}

impl Usage {
    pub const NONE: Usage = Usage { written: false, cell: 8 };

    pub fn and(self, other: Usage) -> Usage {
        Usage { written: self.written || other.written, cell: self.cell.min(other.cell) }
    }
}

/// Classes of registers that may point into the same memory, by union and find. No pointer is ever made
/// from a number or loaded, so each comes from an input of its class.
#[derive(Default)]
pub struct Classes {
    parents: Vec<Reg>,
    usages: Vec<Usage>,
}

impl Classes {
    pub fn add_register(&mut self) {
        self.parents.push(self.parents.len());
        self.usages.push(Usage::NONE);
    }

    pub fn link(&mut self, a: Reg, b: Reg) {
        let (a, b) = (self.root(a), self.root(b));
        self.usages[a] = self.usages[a].and(self.usages[b]);
        self.parents[b] = a;
    }

    pub fn usage(&mut self, reg: Reg) -> &mut Usage {
        let root = self.root(reg);
        &mut self.usages[root]
    }

    fn root(&mut self, mut reg: Reg) -> Reg {
        while self.parents[reg] != reg {
            self.parents[reg] = self.parents[self.parents[reg]];
            reg = self.parents[reg];
        }
        reg
    }
}
