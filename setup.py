"""Builds the C extension. Everything else about the package is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Extension, setup

NATIVE = Path("src/sentcnn/native")
FLAGS = ["/std:c11"] if sys.platform == "win32" else ["-std=gnu11", "-O3", "-fno-math-errno"]

setup(
    ext_modules=[
        Extension(
            "sentcnn.native._kernels",
            sources=sorted(path.as_posix() for path in NATIVE.glob("*.c")),
            depends=sorted(
                path.as_posix() for path in [*NATIVE.glob("*.h"), *NATIVE.glob("*.inc")]
            ),
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=FLAGS,
            py_limited_api=True,
            optional=True,  # with no compiler, the torch engine serves
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
