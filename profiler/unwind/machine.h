/*
 * What unwinding must know of a processor. Registers go by their DWARF numbers, called columns.
 * It is data, so that either machine's rules can be tested on the other.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MACHINE_COLUMNS = 33,
};

struct machine {
    uint16_t elf_machine; /* EM_NONE on a processor that we cannot unwind */
    uint8_t column_count;
    uint8_t frame_column;
    uint8_t stack_column;
    uint8_t return_column;
    uint8_t address_column;
    bool has_link_register;
    uint64_t preserved;    /* a bit for each column that a call leaves as it was */
    uint64_t address_mask; /* takes the signature off a return address */
    uint8_t address_in_sample;
    uint8_t column_in_sample[MACHINE_COLUMNS];
};

struct machine machine_x86_64(void);
struct machine machine_arm64(uint64_t address_mask);
struct machine machine_native(void);

static inline uint64_t column_bit(unsigned column)
{
    return UINT64_C(1) << column;
}
