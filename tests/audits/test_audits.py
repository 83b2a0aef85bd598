"""Each check finds the faults that it is there to find."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import linkage
import machine_code
import portability
from common import output_of


class InDirectory(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.root = Path(directory.name)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path


class MachineCode(unittest.TestCase):
    def test_faulty_kernels(self):
        hipcc, faulty = os.environ["HIPCC"], os.environ["FAULTY_KERNELS"]
        lean = ["--lean=faulty_kernels", "--lean=renamed"]
        command = [sys.executable, machine_code.__file__, "--hipcc", hipcc, *lean, faulty]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1)
        for fault in [
            "global_atomic uses global_atomic_cmpswap",
            "lds_atomic uses ds_",
            "scratch has private_segment_fixed_size",
            "spill has vgpr_spill_count",
            "renamed.o is missing",
        ]:
            self.assertIn(fault, result.stderr)

    def test_lds_limit(self):
        kernels = [
            {"name": "full", "group_segment_fixed_size": "65536"},
            {"name": "over", "group_segment_fixed_size": "65540"},
        ]
        faults = machine_code.lds_faults(machine_code.CodeObject(kernels, {}))
        self.assertEqual(list(faults), ["over needs 65540 bytes of LDS"])


class Portability(InDirectory):
    def faults(self, mapping, source):
        self.write("backend_cuda/hip_names.h", f"#pragma once\n{mapping}\n")
        self.write("backend_hip/kernel.hip", f"hipFree(x); // not cudaFree or hipMalloc\n{source}")
        return "\n".join(portability.faults(self.root))

    def test_clean(self):
        self.assertEqual(self.faults("#define hipFree cudaFree", 'puts("cudaFree");'), "")

    def test_mapping(self):
        self.assertIn("not used", self.faults("#define hipMalloc cudaMalloc", ""))
        for line in ["#define hipFree cudaFreeHost", "#define hipFree(x) cudaFree(x)", "int x;"]:
            self.assertIn("hip_names.h:2: not a standard pair", self.faults(line, ""))

    def test_vendor_names(self):
        for line in ["cudaFree(x);", "#if __CUDA_ARCH__", "#ifdef __gfx906__", "__syncwarp();"]:
            self.assertIn("kernel.hip:2:", self.faults("", line))


class Linkage(InDirectory):
    def test_faulty_library(self):
        source = self.write("a.c", "void zhegvd_(void); void stray(void) { zhegvd_(); }")
        solver, library = self.root / "libcusolver.so", self.root / "libfaulty.so"
        output_of("cc", "-shared", "-fPIC", source, "-o", solver)
        output_of("cc", "-shared", "-fPIC", source, "-Wl,--no-as-needed", solver, "-o", library)
        self.assertEqual(
            list(linkage.faults(library, r"egp_\w+")),
            [
                f"libfaulty.so links {solver}",
                "libfaulty.so imports zhegvd_",
                "libfaulty.so exports stray",
            ],
        )


if __name__ == "__main__":
    unittest.main()
