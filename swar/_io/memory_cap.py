"""Keeps Arrow from taking most of a cap on memory (`ulimit -d`) for itself."""

import resource

import pyarrow as pa

_RESERVED_BYTES = 2**30  # by Arrow's allocator, at its first use. The cap counts them, used or not


def keep_arrow_small_under_a_cap() -> None:
    cap, hard_cap = resource.getrlimit(resource.RLIMIT_DATA)
    if cap == resource.RLIM_INFINITY or pa.default_memory_pool().backend_name != "mimalloc":
        return
    # Parquet's buffers come from it whatever pool is set, and it takes no settings once it is loaded.
    # But where it cannot reserve that much, it makes do with an eighth.
    resource.setrlimit(resource.RLIMIT_DATA, (min(cap, _RESERVED_BYTES), hard_cap))
    try:
        pa.allocate_buffer(1)
    except MemoryError:
        pass  # the process is past that size already
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, hard_cap))
    pa.set_memory_pool(pa.system_memory_pool())
