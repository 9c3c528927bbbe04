import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("swar/_kernels")
# Only the networks' kernels fuse multiply and add. Elsewhere every SIMD path rounds alike, and gives the same model.
CONTRACTION = {"dense": "fast", "perceptrons": "fast"}
SANITIZE = os.environ.get("SWAR_SANITIZE") == "1"  # for `make sanitize`
SANITIZER = ["-fsanitize=address"] if SANITIZE else []
OPTIMISATION = ["-O1", "-g1", "-fno-omit-frame-pointer"] if SANITIZE else ["-O3", "-g0"]

extensions = [
    Extension(
        f"swar._kernels.{source.stem}",
        [str(source)],
        include_dirs=[str(KERNELS)],
        depends=[str(header) for header in KERNELS.glob("*.h")],
        extra_compile_args=[
            *OPTIMISATION,
            *SANITIZER,
            f"-ffp-contract={CONTRACTION.get(source.stem, 'off')}",
            "-fno-trapping-math",
            "-fno-math-errno",  # lets square roots vectorise
        ],
        extra_link_args=SANITIZER,
    )
    for source in sorted(KERNELS.glob("*.pyx"))
]
directives = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": SANITIZE,
    "show_performance_hints": not SANITIZE,
}
# Cython does not notice a change of directives, so each set has its own folder.
generated = "build/sanitize/cython" if SANITIZE else "build/cython"

setup(
    ext_modules=cythonize(extensions, build_dir=generated, compiler_directives=directives),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
