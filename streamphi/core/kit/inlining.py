"""How numba compiles the functions inside a kernel. This saves a third of a first start.

numba would optimise each function together with all that it calls, and make machine code of it. So
a helper five calls deep would be optimised six times, for code that never runs. Here a helper stays
intermediate code until a kernel takes it in.
"""

from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.datamodel import default_manager, models


class _UnfinishedCode(JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, which can be linked but not run."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperCompiler(Compiler):  # type: ignore[misc]
    """numba's own compiler, which stops short of machine code."""

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self.state.library = _UnfinishedCode(self.state.targetctx.codegen(), "helper")
        # numba tells compiled functions apart by a built-in function each, which is never called.
        self.state.targetctx.get_executable = lambda *_: [].append


class _WholeTuple(models.TupleModel):  # type: ignore[misc]
    """A named tuple as one argument. numba would take it apart into hundreds at each call."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, _: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def _model_of(manager: Any, kind: Any) -> Any:
    """The named tuples of a program that uses streamphi are passed as they always were."""
    ours = kind.instance_class.__module__.startswith("streamphi.")
    return (_WholeTuple if ours else models.TupleModel)(manager, kind)


default_manager.register(types.NamedTuple, _model_of)
