"""Finding the installed plug-ins. The command asks before it imports anything else."""

import functools
import importlib.metadata


@functools.cache
def installed_plugins() -> list[importlib.metadata.EntryPoint]:
    return sorted(importlib.metadata.entry_points(group="pnnx_py.plugins"), key=lambda plugin: plugin.name)
