"""Every workload, by name."""

from . import elementwise, further, grids, products, reductions

WORKLOADS = {
    workload.name: workload
    for module in (elementwise, reductions, grids, products, further)
    for workload in module.WORKLOADS
}
