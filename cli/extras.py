"""The optional parts of the installation."""

EXTRAS = {
    "run": ("matplotlib", "scalib", "trsfile", "unicorn"),
    "rtl": ("pythondata_cpu_ibex",),
    "editor": ("lsprotocol", "pygls"),
    "cluster": ("dask", "distributed"),
}


def missing_extra(error: ModuleNotFoundError) -> str | None:
    """The command that installs the missing module, if an extra has it."""
    package = (error.name or "").partition(".")[0]
    extras = (extra for extra, packages in EXTRAS.items() if package in packages)
    return next((f"pip install 'maskc[{extra}]'" for extra in extras), None)
