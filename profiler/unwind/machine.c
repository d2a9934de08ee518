#include "profiler/unwind/machine.h"

#include <elf.h>

struct machine machine_x86_64(void)
{
    return (struct machine){
        .elf_machine = EM_X86_64,
        .column_count = 17,
        .frame_column = 6,
        .stack_column = 7,
        .return_column = 16,
        .address_column = 16,
        .preserved = 0xf048, /* rbx, rbp, and r12 to r15 */
        .address_mask = UINT64_MAX,
        .address_in_sample = 8,
        .column_in_sample = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15},
    };
}

struct machine machine_arm64(uint64_t address_mask)
{
    struct machine machine = {
        .elf_machine = EM_AARCH64,
        .column_count = 33,
        .frame_column = 29,
        .stack_column = 31,
        .return_column = 30,
        .address_column = 32,
        .has_link_register = true,
        .preserved = 0x3ff80000, /* x19 to x29 */
        .address_mask = address_mask,
        .address_in_sample = 32,
    };
    for (uint8_t i = 0; i < machine.column_count; i++)
        machine.column_in_sample[i] = i;
    return machine;
}

struct machine machine_native(void)
{
#if defined(__x86_64__)
    return machine_x86_64();
#elif defined(__aarch64__)
    /*
     * Which bits hold a signature depends on the kernel, so we let the processor strip them from a
     * user address that has them all. This is xpaclri, which older processors pass over.
     */
    register uint64_t link __asm__("x30") = (UINT64_C(1) << 55) - 1;
    __asm__("hint #7" : "+r"(link));
    return machine_arm64(link);
#else
    return (struct machine){.elf_machine = EM_NONE};
#endif
}
