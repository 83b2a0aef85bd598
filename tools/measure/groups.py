"""The cases behind docs/performance.md. A group is a list of commands that print JSON lines.

A command is left out where a name in its braces has no value. {scipy} is a Python with SciPy.
"""

BENCH = "{eigenport} bench --json --backend {backend}"
PEER = f"{BENCH} --peer"
SPARSE = "spmv sptrsv sptrsv-upper jacobi iccg ilu-gmres"
MODES = "{scipy} {tools}/modes_beside_scipy.py {eigenport}"
INTERFACES = "{scipy} {tools}/measure/interfaces.py {eigenport} {backend}"
UNTUNED = f"{PEER} --type s,d,c,z --repeat 3"

GPU = {
    "solves": [
        f"{PEER} eig --profile --n 64,128,256,512,1024,2048,4096,8192,16384",
        f"{PEER} eig-values eig-lowest --n 1024,2048,4096,8192,16384",
    ],
    "types": [
        f"{PEER} eig --type s,d,c,z --n 32,33,100,777,1499,1500,2249,2250,3001,5000,8192,12345",
    ],
    "largest": [f"{PEER} eig --n 32768"],
    "ways": [
        f"{PEER} eig --n 1024,8192 {way}"
        for way in ("--reduction one-stage", "--portable", "--host")
    ],
    "operators": [
        f"{PEER} copy symv gemv potrf --n 1024,2048,4096,8192,16384",
        f"{PEER} gemv --trans --n 1024,2048,4096,8192",
        f"{PEER} gemv --n 100000 --k 32,512",
        f"{PEER} gemv --n 100000 --k 32,512 --trans",
        f"{PEER} gemv --n 32,512 --k 100000",
        f"{PEER} gemv --n 32,512 --k 100000 --trans",
        f"{PEER} syr2k --n 4096,8192 --k 32,64",
        f"{PEER} symm trsm --n 1024,4096,8192",
        f"{BENCH} gemm --portable --n 4096,8192",
    ],
    "placement": [
        f"{BENCH} eig --n 256,1024,4096 {tune}"
        for tune in ("", *(f"--tune host_{s}_from=1" for s in ("potrf", "leaves", "deflate")))
    ],
    "batches": [
        f"{PEER} eig-batch --repeat 3 --n 8,16,32,33,64,100,128,256,512 {problem}"
        for problem in ("--standard", "")
    ],
    "wide": [
        f"{UNTUNED} eig --n 1,2,3,7,17,47,131,333,1111,2777,5003",
        f"{UNTUNED} eig-values eig-lowest eig-interval --n 3,47,333,2777",
        *(
            f"{UNTUNED} eig --n 3,47,333,2777 {option}"
            for option in ("--host", "--standard", "--upper", "--problem 2", "--problem 3")
        ),
        f"{UNTUNED} eig --n 47,333,2777 --spectrum clustered",
        f"{UNTUNED} eig --n 47,333,2777 --spectrum graded",
        f"{UNTUNED} eig-batch --k 333 --n 3,17,47,131 --standard",
        f"{UNTUNED} eig-batch --k 33 --n 3,47,131",
        f"{PEER} spmv sptrsv jacobi ilu-gmres --type s,d --kind power-law,convection --n 5,37",
        f"{PEER} spmv sptrsv iccg --type s,d --kind heat,elasticity --unstructured --n 5,23",
    ],
    "sparse": [
        f"{PEER} {SPARSE} --kind stencil7,stencil27 --n 16,32,64,100",
        f"{PEER} spmv sptrsv jacobi iccg --n 160",
        f"{PEER} spmv jacobi --kind quasi-diagonal --n 100,160",
        f"{PEER} spmv jacobi --kind quasi-diagonal --n 100,160 --unsymmetric",
        f"{PEER} spmv sptrsv jacobi ilu-gmres --kind convection,power-law --n 32,100",
        f"{PEER} {SPARSE} --kind laplace --unstructured --n 32,102",
        f"{PEER} spmv sptrsv iccg --kind elasticity --unstructured --n 20,50",
        f"{PEER} iccg-batch --kind stencil7,laplace --unstructured --n 17",
        f"{PEER} spmv --k 8 --kind stencil7,laplace --unstructured --n 64",
        f"{BENCH} modes --kind laplace --n 32,64",
        f"{PEER} {SPARSE} {{matrices}}",
    ],
    "interfaces": [INTERFACES],
}

CPU = {
    "small": [f"{PEER} eig eig-values --type s,d,c,z --n 16,24,32,64,128,256,512,1024"],
    "large": [
        f"{PEER} eig eig-values eig-lowest --repeat 1 {cases}"
        for cases in ("--type d,s,c,z --n 4096", "--n 6000")
    ],
    "elpa": [
        "cc -O2 {tools}/peers/elpa.c -o {scratch}/elpa -I{elpa}/include -I{elpa}/include/elpa"
        " -L{elpa}/lib -Wl,-rpath,{elpa}/lib -lelpa -lscalapack -lmpi -lm",
        "{elpa}/bin/mpirun -np {threads} -x OMP_NUM_THREADS=1 {scratch}/elpa 4096",
    ],
    "petsc": [
        f"{PEER} iccg ilu-gmres --kind stencil7,stencil27,laplace --unstructured --n 16,32,64",
        f"{PEER} ilu-gmres --kind convection --n 16,32,64",
        f"{PEER} iccg --kind elasticity --unstructured --n 20",
        f"{PEER} iccg ilu-gmres {{matrices}}",
    ],
    "modes": [
        f"{MODES} 'laplace --n 24'",
        f"{MODES} {{data}}/sparse/s3rmt3m3.mtx.gz",
        f"{MODES} {{data}}/sparse/Poisson32k.mtx.gz",
        *(
            f"{MODES} {{data}}/pencils/{name}_A.mtx.gz,{{data}}/pencils/{name}_B.mtx.gz"
            for name in ("evsl_nm1", "bcsst13")
        ),
    ],
    "files": ["{scipy} {tools}/measure/files.py {eigenport}"],
    "interfaces": [INTERFACES],
}

# These are stored once for each LAPACK library.
BESIDE_LAPACK = ["small", "large"]


def standard(most: int) -> list[str]:
    """No size depends on the device, so that any two machines have these cases in common."""

    def up_to(limit: int, first: int, *others: int) -> str:
        return "--n " + ",".join(str(n) for n in (first, *others) if n == first or n <= limit)

    orders = up_to(most, 64, 1024, 4096)
    return [
        f"{BENCH} eig eig-values --profile --repeat 3 "
        + up_to(most, 64, 256, 1024, 2048, 4096, 8192),
        f"{BENCH} eig --type s,z --profile --repeat 3 {orders}",
        f"{BENCH} symv gemv gemm symm syr2k trsm potrf --repeat 5 {orders}",
        f"{BENCH} spmv sptrsv jacobi iccg ilu-gmres --repeat 3 {up_to(most // 32, 6, 32, 80)}",
        *([f"{BENCH} eig-batch --k 1000 --repeat 3 --n 16,32,64"] if most >= 1024 else []),
    ]
