import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("swar/_kernels")
# Only the agents' products fuse multiply and add. Elsewhere every SIMD path rounds alike, and gives the same model.
CONTRACTION = {"dense": "fast"}

extensions = [
    Extension(
        f"swar._kernels.{source.stem}",
        [str(source)],
        include_dirs=[str(KERNELS)],
        depends=[str(header) for header in KERNELS.glob("*.h")],
        extra_compile_args=["-O3", f"-ffp-contract={CONTRACTION.get(source.stem, 'off')}", "-fno-trapping-math", "-g0"],
    )
    for source in sorted(KERNELS.glob("*.pyx"))
]
directives = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
}

setup(
    ext_modules=cythonize(extensions, build_dir="build/cython", compiler_directives=directives),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
