"""What is measured. Each module here has a function jobs(), which names its jobs."""

import importlib
import pkgutil

from ..job import Job


def all_jobs(scale: float) -> dict[str, Job]:
    return {name: job for module in pkgutil.iter_modules(__path__) for name, job in
            importlib.import_module(f"{__name__}.{module.name}").jobs(scale).items()}
