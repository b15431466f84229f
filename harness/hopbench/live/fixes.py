"""What the user of a loader can do about a violated rule."""

from hopbench.live.base import LoaderSettings

_SWITCHES = {
    "PyG": "import the loader from hopbench.pyg",
    "DGL": "import DataLoader from hopbench.dgl",
    "GraphBolt": "use hopbench.dgl.DataLoader",
}
_WORKER_SEEDING = {
    "DGL": "Seed DGL in each worker: pass a worker_init_fn that calls dgl.seed(torch.initial_seed() % 2**30)",
    "GraphBolt": "Seed GraphBolt in each worker: add a transform after the ItemSampler that calls "
    "gb.seed(torch.initial_seed() % 2**30) on the worker's first batch",
}
_RESEEDING = "Set the random seed once, at the start of the script: not in each epoch, and not in worker_init_fn"


def fix_for(rule: str, settings: LoaderSettings, has_repeated_seeds: bool = False) -> str:
    switch = _SWITCHES.get(settings.framework)
    is_heterogeneous = isinstance(settings.spec.fanouts, dict)
    if (
        rule in ("stream", "distribution")
        and settings.kernel == "pyg-lib"
        and is_heterogeneous
        and not settings.workers
    ):
        return f"pyg-lib's threads race on a heterogeneous graph. Call torch.set_num_threads(1), or {switch}"
    if rule == "stream":
        return _WORKER_SEEDING.get(settings.framework, _RESEEDING) if settings.workers else _RESEEDING
    if switch is None:
        return "If the sampler is your own, run `hopbench check` on it. If it is hopbench's, please report this"
    if has_repeated_seeds:
        name = settings.kernel or settings.framework
        return f"This batch has the same seed twice, which {name} gets wrong. Remove repeated seeds, or {switch}"
    if rule == "distribution" and settings.kernel == "torch-sparse":
        return f"torch-sparse favors some neighbors. Install pyg-lib, or {switch}"
    if rule == "zero-weight":
        return f"Remove the edges of weight 0 from the graph, or {switch}"
    if rule == "features":
        return "Do not replace or reorder features once the loader is built: workers keep the old ones"
    if settings.trusts_edge_order:
        return f"Leave out is_sorted=True unless the edges are sorted by destination. Otherwise, {switch}"
    return f"To get correct batches, {switch}"
