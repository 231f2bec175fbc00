"""Every use of numba beyond its public interface. tests/test_library_internals.py checks them after an upgrade."""

import hashlib
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core import cgutils, config, sigutils
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.cpython.unsafe.numbers import leading_zeros as leading_zeros
from numba.extending import is_jitted

from sjfa_tools.progress import log

WITHOUT_REFERENCE_COUNTS = {"_nrt": False}  # options of njit
_PACKAGE_FILES = list(Path(__file__).parent.glob("*.py"))


def jitted(function: Callable[..., Any], **options: Any) -> Any:
    """As numba.njit, but NUMBA_DISABLE_JIT does not apply, since the vector has no meaning in plain Python."""
    with _compiler_enabled():
        dispatcher = numba.njit(function, **options)
    compile_plainly = dispatcher.compile

    def compile_always(signature: Any) -> Any:
        with global_compiler_lock:
            config.reload_config()  # or numba would notice a changed environment halfway, and disable itself again
            with _compiler_enabled():
                return compile_plainly(signature)

    dispatcher.compile = compile_always
    return dispatcher


def attach_cache(dispatcher: Any) -> None:
    try:
        dispatcher._cache = _QuickCache(dispatcher.py_func)
    except RuntimeError:  # no folder is writable
        dispatcher._cache = _NoCache()


def element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """In an intrinsic whose first arguments are an array and an index, the address of array[index]."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if isinstance(index_type, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    else:
        parts = zip([arguments[1]], [index_type], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


@contextmanager
def _compiler_enabled() -> Iterator[None]:
    """The setting is restored afterwards, so that it still applies to the functions of a program that imports ours."""
    with global_compiler_lock:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


class _CacheFiles(IndexDataCacheFile):
    """A file for each key, named by its hash, and no index.

    numba numbers its files through an index that it rewrites without a lock. Jobs that compile at once can take the
    same number, and later ones then run code that was made for other arguments or another processor.
    """

    def _name(self, key: tuple[Any, ...]) -> str:
        digest = hashlib.sha256(repr((self._version, self._source_stamp, key)).encode()).hexdigest()
        return self._data_name(int(digest[:16], 16))

    def load(self, key: tuple[Any, ...]) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_data(self._name(key))
        return None

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        self._save_data(self._name(key), data)


class _QuickCache(FunctionCache):
    """Loading cached code needs numba's runtime, but not its compiler's tables, which take longer than a small job."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs the next job time, not this one its work
            super().save_overload(signature, compiled)

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        """numba notices changes only in a kernel's own file, so add the files of the compiled code that it may call."""
        helpers = (value for value in self._py_func.__globals__.values() if is_jitted(value))
        files = sorted({*_PACKAGE_FILES, *(Path(helper.py_func.__code__.co_filename) for helper in helpers)})
        names = tuple(map(str, sigutils.normalize_signature(signature)[0]))
        return (*super()._index_key(names, codegen), *map(_checksum, files))


class _NoCache(NullCache):
    """Says once why the work is slow."""

    said = False

    def load_overload(self, signature: Any, context: Any) -> None:
        if not _NoCache.said:
            log.info("compiling, as no cache folder is writable; to do so only once, set NUMBA_CACHE_DIR to one")
        _NoCache.said = True


@cache
def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
