"""This build's kernels, by key."""

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, cast

from ._data import table
from .kernel import AnyKernel, Kernel

if TYPE_CHECKING:
    from .signatures import Kernels


@functools.cache
def get_kernel(key: str) -> AnyKernel:
    """Looks up a key that is made at run time.

    `KERNELS[key]` is the same kernel, with its types.
    """
    descriptions = table("descriptions")
    if key not in descriptions["kernels"]:
        raise KeyError(f"this build has no kernel {key!r}; a key is '<file>#<entry point>'")
    facts = descriptions["kernels"][key]
    signature = descriptions["signatures"][facts["signature"]]
    kernel, _, entry = key.rpartition("#")
    structs = {name: descriptions["structs"][id_] for name, id_ in signature["structs"].items()}
    identity = {"kernel": kernel, "entry": entry, "digest": table("digests")[key]}
    return Kernel({**facts, **signature, **identity, "structs": structs})


class _Catalog(Mapping[str, AnyKernel]):
    def __getitem__(self, key: str) -> AnyKernel:
        return get_kernel(key)

    def __iter__(self) -> Iterator[str]:
        return iter(table("digests"))

    def __len__(self) -> int:
        return len(table("digests"))


KERNELS = cast("Kernels", _Catalog())
