"""Reads hipcc's objects: kernels fit the MI60's LDS, and the lean ones use no atomics or stack."""

import argparse
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common import finish, output_of

ARCHITECTURE = "gfx906"
LDS_BYTES = 64 * 1024
STACK_FIELDS = ("vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size")

# Atomics on LDS are not named so: they are the ds_ instructions that do arithmetic or exchange.
ATOMIC = re.compile(
    r"^\s+(\w*atomic\w*|ds_(?:add|r?sub|inc|dec|min|max|and|or|xor|mskor|cmpst|wrxchg)\w*)",
    re.MULTILINE,
)


@dataclass
class CodeObject:
    kernels: list[dict[str, str]]  # the metadata of each
    functions: dict[str, str]  # the instructions of each, kernel or not, by name


def llvm_directory(hipcc: str) -> Path:
    """Where the tools that match hipcc's compiler are."""
    query = "-print-prog-name=clang-offload-bundler"
    return Path(output_of(hipcc, f"--offload-arch={ARCHITECTURE}", query).strip()).resolve().parent


def read_object(path: Path, llvm: Path) -> CodeObject | None:
    if ".hip_fatbin" not in output_of(llvm / "llvm-readelf", "--sections", path):
        return None
    with tempfile.TemporaryDirectory() as directory:
        bundle, code = Path(directory, "bundle"), Path(directory, "code")
        output_of(llvm / "llvm-objcopy", f"--dump-section=.hip_fatbin={bundle}", path, code)
        output_of(
            llvm / "clang-offload-bundler",
            "--unbundle",
            "--type=o",
            f"--targets=hipv4-amdgcn-amd-amdhsa--{ARCHITECTURE}",
            f"--input={bundle}",
            f"--output={code}",
        )
        notes = output_of(llvm / "llvm-readelf", "--notes", code)
        listing = output_of(llvm / "llvm-objdump", "--disassemble", code)
    entries = re.split(r"^  - (?=\.)", notes, flags=re.MULTILINE)[1:]
    field = re.compile(r"^(?: {4})?\.(\w+): +(\S+)$", re.MULTILINE)
    pieces = re.split(r"^[0-9a-f]+ <(\S+)>:$", listing, flags=re.MULTILINE)
    return CodeObject(
        kernels=[dict(field.findall(entry)) for entry in entries],
        functions=dict(zip(pieces[1::2], pieces[2::2], strict=True)),
    )


def lds_faults(code: CodeObject) -> Iterator[str]:
    for kernel in code.kernels:
        if (size := int(kernel["group_segment_fixed_size"])) > LDS_BYTES:
            yield f"{kernel['name']} needs {size} bytes of LDS"


def lean_faults(code: CodeObject) -> Iterator[str]:
    for name, instructions in code.functions.items():
        for atomic in sorted(set(ATOMIC.findall(instructions))):
            yield f"{name} uses {atomic}"
    for kernel in code.kernels:
        if "s_endpgm" not in code.functions.get(kernel["name"], ""):
            yield f"{kernel['name']} was not disassembled"
        for field in STACK_FIELDS:
            if int(kernel[field]) != 0:
                yield f"{kernel['name']} has {field} {kernel[field]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hipcc", required=True)
    parser.add_argument("--lean", action="append", default=[], help="an object's name, less .o")
    parser.add_argument("objects", nargs="+", type=Path)
    arguments = parser.parse_args()

    llvm = llvm_directory(arguments.hipcc)
    unseen = set(arguments.lean)
    faults: list[str] = []
    for path in arguments.objects:
        code = read_object(path, llvm)
        if code and code.kernels:
            print(f"{path.name}: {len(code.kernels)} kernels")
            faults += lds_faults(code)
            if path.stem in unseen:
                unseen.remove(path.stem)
                faults += lean_faults(code)
    finish(faults + [f"{name}.o is missing or has no kernels" for name in sorted(unseen)])


if __name__ == "__main__":
    main()
