"""Builds the three C extensions and the description. The rest is in pyproject.toml."""

import re
import sys
from pathlib import Path

from setuptools import Extension, setup

NATIVE = Path("src/sentcnn/core/native")
FILES = Path("src/sentcnn/files")
FLAGS = ["-std=gnu11", "-O3", "-fno-math-errno", "-fvisibility=hidden"]


def extension(name: str, folder: Path) -> Extension:
    def files(pattern: str) -> list[str]:
        return sorted(path.as_posix() for path in folder.glob(pattern))

    return Extension(
        f"sentcnn.{name}",
        sources=files("*.c"),
        depends=files("*.h") + files("*.inc"),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=["/std:c11"] if sys.platform == "win32" else FLAGS,
        py_limited_api=True,
        optional=True,  # with no compiler, the torch engine and plain Python serve
    )


def description() -> str:
    """The README for PyPI, which cannot follow a relative link. Each becomes the file's name."""
    readme = Path("README.md").read_text("utf-8")
    return re.sub(r"\[([^]]+)\]\((?!https?:)([^)#]+)[^)]*\)", r"\1 (`\2`)", readme)


setup(
    long_description=description(),
    long_description_content_type="text/markdown",
    ext_modules=[
        extension("core.native._kernels", NATIVE),
        extension("core.native._text", NATIVE / "text"),
        extension("files._scan", FILES),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
