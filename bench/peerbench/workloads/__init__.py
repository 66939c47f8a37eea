"""Every workload, by name."""

from . import elementwise, further, fused, grids, products, reductions, shapes

WORKLOADS = {
    workload.name: workload
    for module in (elementwise, reductions, grids, products, further, fused, shapes)
    for workload in module.WORKLOADS
}

SETS = {workload.name: "further" for workload in further.WORKLOADS}
SETS |= {workload.name: "fused" for workload in fused.WORKLOADS}
SETS |= {workload.name: "shapes" for workload in shapes.WORKLOADS}
"""The set of each workload that is not one of the standard 15."""
