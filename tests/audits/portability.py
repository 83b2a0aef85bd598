"""The CUDA build is only a renaming of the HIP sources, and they know no vendor."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from common import finish

PREFIXES = {"hipblas": "cublas", "HIPBLAS_": "CUBLAS_", "hip": "cuda"}

# The pairs in hipify-perl's table that the prefixes do not give.
IRREGULAR = {
    "hipDeviceProp_t": "cudaDeviceProp",
    "hipErrorOutOfMemory": "cudaErrorMemoryAllocation",
    "hipHostFree": "cudaFreeHost",
    "hipHostMalloc": "cudaMallocHost",
}

STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
VENDOR_NAME = re.compile(
    r"\b(?:(?:cuda|cublas|cusolver|cusparse|nvtx|roctx|rocblas)\w*|cu[A-Z]\w*"
    r"|(?:CUDA|CUBLAS|CUSOLVER|CUSPARSE)_\w+|__(?:shfl\w*|ballot|any|all)_sync|__syncwarp"
    r"|__builtin_amdgcn\w+|__(?:CUDA|NVCC|HIPCC|HIP_PLATFORM|HIP_DEVICE|HIP__|AMDGCN|gfx)\w*"
    r"|HIP_VERSION\w*|EGP_EMULATED)"
)


def cuda_name(hip_name: str) -> str | None:
    if hip_name in IRREGULAR:
        return IRREGULAR[hip_name]
    for hip, cuda in PREFIXES.items():
        if hip_name.startswith(hip):
            return cuda + hip_name.removeprefix(hip)
    return None


def code_lines(path: Path) -> Iterator[tuple[str, str]]:
    """The place and text of each line that has more than comments and strings."""
    code = STRING_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), path.read_text())
    for number, line in enumerate(code.splitlines(), start=1):
        if line.strip():
            yield f"{path}:{number}", line.strip()


def mapping_faults(header: Path, used_names: set[str]) -> Iterator[str]:
    for place, line in code_lines(header):
        match line.split():
            case ["#pragma", "once"]:
                pass
            case ["#define", hip, cuda] if hip.isidentifier() and cuda == cuda_name(hip):
                if hip not in used_names:
                    yield f"{place}: {hip} is not used"
            case _:
                yield f"{place}: not a standard pair of names: {line}"


def faults(root: Path) -> Iterator[str]:
    used_names: set[str] = set()
    for path in sorted([*root.glob("core/**/*"), *root.glob("backend_hip/**/*")]):
        # Users compile the public header, with either vendor's compiler.
        knows_vendors = path.parent in {root / "backend_hip/amd", root / "backend_hip/eigenport"}
        if path.suffix in {".c", ".h", ".hip"} and not knows_vendors:
            for place, line in code_lines(path):
                used_names.update(re.findall(r"\w+", line))
                for name in VENDOR_NAME.findall(line):
                    yield f"{place}: {name} belongs in a platform.h"
    yield from mapping_faults(root / "backend_cuda/hip_names.h", used_names)


if __name__ == "__main__":
    finish(faults(Path(sys.argv[1])))
