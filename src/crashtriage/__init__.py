"""Tells you why a native program crashed. `analyze` and `Analyzer` are the way in; `model` has what they give."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crashtriage.errors import CrashtriageError, InputError
    from crashtriage.model import Crash, Frame, Instruction, Verdict
    from crashtriage.pipeline import Analyzer, analyze

__version__ = "0.1.0"
__all__ = ["Analyzer", "Crash", "CrashtriageError", "Frame", "InputError", "Instruction", "Verdict", "analyze"]


def __getattr__(name: str) -> Any:
    # On first use, so that `crashtriage --help` loads none of the stages.
    if name in __all__:
        for module in (import_module(f"crashtriage.{home}") for home in ("errors", "model", "pipeline")):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'crashtriage' has no attribute {name!r}")
