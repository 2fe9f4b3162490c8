"""How kernels are compiled, cached and called.

numba's cache looks only at a kernel's own file, and would run old code after an edit to a helper
in another. So an entry point is stamped with a digest of its file and all that this imports.
Kernels check no bounds: whoever calls one makes room first.
"""

import contextlib
import hashlib
import re
from collections.abc import Callable
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import numpy.typing as npt
from numba.extending import register_jitable

from streamphi.core.kit.inlining import HelperCompiler

Array = npt.NDArray[Any]
Item = Any  # One item of a structured array. Kernels read its fields as attributes.
Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^from (streamphi[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_ONE_TYPE = {int: numba.int64, bool: numba.boolean}
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INSIDE = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": HelperCompiler}
_DIRECT: dict[object, object] = {}
_CACHES: list[Any] = []


def sources_of(module: str) -> list[Path]:
    """The module's file, and every file of the package that it imports, directly or not."""
    files = [_ROOT.joinpath(*module.split(".")).with_suffix(".py")]
    for file in files:  # Grows as imports are found.
        files += sorted(_imported_by(file) - set(files))
    return files


@cache
def _imported_by(file: Path) -> set[Path]:
    names = []
    for module, listed in _IMPORT.findall(file.read_text("utf-8")):
        names += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", listed))]
    files = (_ROOT.joinpath(*name.split(".")).with_suffix(".py") for name in names)
    return set(filter(Path.is_file, files))


@cache
def _stamp(module: str) -> str:
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for file in sources_of(module):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def helper(function: Function) -> Function:
    """Compile into each kernel that calls it. It can't allocate, so it counts no references.

    What is annotated as `int` or `bool` is passed as one type. Left to itself, numba would compile
    the function anew for each width of integer and each constant.
    """
    dispatcher = numba.njit(forceinline=True, **_INSIDE)(function)
    fixed = [_ONE_TYPE.get(each.annotation) for each in signature(function).parameters.values()]
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: template_for(
        [one or kind for one, kind in zip(fixed, given, strict=True)], named
    )
    return cast(Function, dispatcher)


def shared(function: Function) -> Function:
    """Compile into each kernel that calls it, and stay a plain function for Python to call too."""
    return cast(Function, register_jitable(**_INSIDE)(function))


def kernel(function: Function) -> Function:
    """Compile an entry point: cached, without the GIL, and working in its caller's arrays."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # With no writable folder for the cache, each start compiles afresh.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
        index = dispatcher._cache._cache_file
        index._source_stamp = _stamp(function.__module__)
        # Only the version is compared before the rest is read, which may name a class that is gone.
        index._version = index._version, index._source_stamp
        _CACHES.append(index)
    return cast(Function, dispatcher)


def cached_kernels() -> tuple[int, int]:
    """How many kernels the cache has, of how many. Without a cache, both are 0."""
    return sum(bool(index._load_index()) for index in _CACHES), len(_CACHES)


@helper
def widened(code: int) -> int:
    """A code as a 64-bit number. numba's `int` would keep its narrow type."""
    return code


def direct(function: Function, *example: object) -> Function:
    """A kernel without numba's check of argument types, which costs more than an event does.

    Every call must pass exactly the types of the first `example` that was given for this kernel.
    """
    if function not in _DIRECT:
        _DIRECT[function] = cast(Any, function).compile(tuple(map(numba.typeof, example)))
    return cast(Function, _DIRECT[function])


def layout(**fields: Any) -> np.dtype[Any]:
    """A structured dtype with aligned fields."""
    return np.dtype(list(fields.items()), align=True)


def grown(array: Array, length: int, axis: int = 0) -> Array:
    """A copy that is `length` long on one axis, with zeros after the old items."""
    shape = (*array.shape[:axis], length, *array.shape[axis + 1 :])
    larger = np.zeros(shape, array.dtype)
    whole = f"V{array.itemsize}"  # numpy copies records field by field, which is far slower.
    larger.view(whole)[(slice(None),) * axis + (slice(array.shape[axis]),)] = array.view(whole)
    return larger


def doubled(length: int, needed: int) -> int:
    """`length`, doubled until it holds `needed`."""
    while length < needed:
        length *= 2
    return length
