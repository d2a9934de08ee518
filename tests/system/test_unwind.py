"""Real samples come out whole, as planted, and as libdwfl has them."""

import os
import re
from typing import NamedTuple

import pytest

from harness.paths import BUILD, SOURCE, require_program
from harness.product import run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sampling the kernel needs root")

CHAIN = "call_chain:inner call_chain:middle call_chain:outer"
FROM_START = rf"{CHAIN} call_chain:main( libc.so.6:\S+){{2}} call_chain:_start"

FORTRAN = """
program solver
  real(8), allocatable :: a(:, :), b(:, :)
  real(8) :: seconds
  character(40) :: text
  allocate (a(90, 90), b(90, 90))
  seconds = 0
  do while (seconds < 0.5)
    call random_number(a)
    call refine(a, 5)
    b = matmul(a, a)
    do i = 1, 90
      write (text, '(es20.10)') b(i, i)
      read (text, *) a(i, 1)
    end do
    call cpu_time(seconds)
  end do
  print *, sum(a)
contains
  recursive subroutine refine(grid, depth)
    real(8) :: grid(:, :)
    integer :: depth
    if (depth > 0) call refine(grid(2:, 2:), depth - 1)
    grid = sin(grid) + exp(-grid) ** 1.5d0
  end subroutine
end program
"""

MPI = """
#include <mpi.h>
#include <time.h>
int main(int count, char **arguments)
{
    static double mine[20000], all[20000];
    MPI_Init(&count, &arguments);
    for (int more = 1; more;) {
        MPI_Allreduce(mine, all, 20000, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
        more = clock() < CLOCKS_PER_SEC;
        MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
"""


class Sample(NamedTuple):
    end: str
    copy: str
    verdict: str
    frames: str


def sample(*command, **options):
    lines = run([BUILD / "bench/unwind/unwind_compare", *command], **options).stdout.splitlines()
    return [Sample(*line.split(" ", 3)) for line in lines]


def assert_agreement(samples, through):
    held = [each for each in samples if each.copy == "held"]
    others = [each for each in held if (each.end, each.verdict) != ("whole", "same")]
    print(f"{len(samples)} samples, {len(held)} held by the copy, {len(others)} not whole or alike")
    assert sum(through in each.frames for each in held) > 200
    assert len(others) <= 0.01 * len(held), others[:5]


def assert_whole(samples, marker, stack):
    """Every sample with the marker has that whole stack, and there are enough of them."""
    marked = [each for each in samples if re.search(marker, each.frames)]
    assert len(marked) >= 5, samples[-5:]
    for each in marked:
        assert each.end == "whole" and re.fullmatch(stack, each.frames), each


def test_python_agrees_with_libdwfl():
    assert_agreement(sample("/usr/bin/python3", SOURCE / "bench/unwind/work.py", 0.4),
                     ":_PyEval_EvalFrameDefault")


@pytest.mark.slow
def test_fortran_agrees_with_libdwfl(workdir):
    (workdir / "solver.f90").write_text(FORTRAN)
    run([require_program("gfortran"), "-O2", "solver.f90", "-o", "solver"], cwd=workdir)
    assert_agreement(sample(workdir / "solver"), "solver:")


@pytest.mark.slow
def test_mpi_agrees_with_libdwfl(workdir):
    (workdir / "ranks.c").write_text(MPI)
    run([require_program("mpicc.mpich"), "-O2", "ranks.c", "-o", "ranks"], cwd=workdir)
    assert_agreement(sample("mpiexec.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", 2,
                            workdir / "ranks"), "libmpich")


@pytest.mark.parametrize("mode, marker, stack", [
    ("signal", ":spin", r"call_chain:spin call_chain:in_handler call_chain:handler \S+ "
                        rf"call_chain:interrupted {FROM_START}"),
    ("vdso", r"^\[vdso\]", rf"(\[vdso\]:\S+ )+(libc.so.6:\S+ )+{FROM_START}"),
    ("plt", r"^call_chain:\.plt \S+_stub", rf"\S+ \S+ {FROM_START}"),
    ("thread", ":spin", rf"call_chain:spin {CHAIN} call_chain:thread_main( libc.so.6:\S+){{2}}"),
    ("realign", ":spin", f"call_chain:spin call_chain:realigned {FROM_START}"),
    ("jit", ":spin", rf"call_chain:spin \[anon\]:\? call_chain:enter_compiled {FROM_START}"),
], ids=["signal", "vdso", "plt", "thread", "realign", "jit"])
def test_a_planted_chain_comes_out_whole(loads, mode, marker, stack):
    assert_whole(sample(loads.path("call_chain"), mode, 0.1), marker, stack)


@pytest.mark.slow
@pytest.mark.parametrize("options, mode, marker, stack", [
    (["-static"], "signal", ":spin", rf".*:handler \S+ call_chain:interrupted {CHAIN} .*:_start"),
    (["-fuse-ld=lld"], "plt", r"^call_chain:\.plt \S+_stub", rf"\S+ \S+ {FROM_START}"),
    (["-Wl,--build-id=none"], "realign", ":spin", rf".*:realigned {FROM_START}"),
], ids=["no header table", "no rules for the PLT", "no build id"])
def test_however_it_was_linked(workdir, options, mode, marker, stack):
    source = SOURCE / "tests/loads/call_chain.c"
    run(["cc", "-O2", "-pthread", *options, source, "-o", workdir / "call_chain"])
    assert_whole(sample(workdir / "call_chain", mode, 0.2), marker, stack)


@pytest.mark.slow
def test_short_processes_are_whole_from_the_loaders_entry_on():
    samples = sample("sh", "-c", "for i in $(seq 300); do /bin/true; done")
    # In the middle of an exec a process has neither its old mappings nor its new registers.
    loading = [each for each in samples if each.frames.startswith("ld-linux")]
    assert len(loading) > 50
    assert sum(each.end == "whole" for each in loading) >= 0.95 * len(loading)
