"""Makes a program of 2 GB that spends its time evenly in very many functions."""

import os
import struct
import subprocess
from pathlib import Path

FUNCTIONS = 300_000
FILE_BYTES = 2 << 30
NAME = "one_of_the_many_functions_of_a_very_large_program_"
PLACEHOLDER_BYTES = 12345
SECTION_BYTES = 64
SECTION_OFFSET_AT = 24

BODIES = {"x86_64": "mov $2000, %eax; 1: dec %eax; jnz 1b; ret",
          "aarch64": "mov w0, #2000; 1: subs w0, w0, #1; b.ne 1b; ret"}

SOURCE = f"""
.macro function
.balign 16; {NAME}\\@: .cfi_startproc; BODY; .cfi_endproc; .size {NAME}\\@, . - {NAME}\\@
.endm
.text; .balign 16; .globl first; first:
.rept {FUNCTIONS}
function
.endr
.section .ballast; .fill {PLACEHOLDER_BYTES}
.section .note.GNU-stack
"""

MAIN = f"""
extern char first[];
int main(void)
{{
    for (long i = 0;; i++)
        ((void (*)(void))(first + i % {FUNCTIONS} * 16))();
}}
"""


def stretch_ballast(program: Path) -> None:
    """Most of so large a file is debug information. A section over a hole stands in for that."""
    image = bytearray(program.read_bytes())
    sections_at, = struct.unpack_from("Q", image, 40)
    for at in range(sections_at + SECTION_OFFSET_AT, len(image), SECTION_BYTES):
        if struct.unpack_from("QQ", image, at)[1] == PLACEHOLDER_BYTES:
            struct.pack_into("QQ", image, at, len(image), FILE_BYTES - len(image))
    program.write_bytes(image)
    os.truncate(program, FILE_BYTES)


def make(folder: Path) -> Path:
    (folder / "huge.s").write_text(SOURCE.replace("BODY", BODIES[os.uname().machine]))
    (folder / "main.c").write_text(MAIN)
    subprocess.run(["cc", "-O1", "-o", "huge", "main.c", "huge.s"], cwd=folder, check=True)
    stretch_ballast(folder / "huge")
    return folder / "huge"
