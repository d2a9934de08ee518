#include "profiler/unwind/x86_code.h"

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

/*
 * What follows each opcode: '.' nothing, 'm' ModRM, '1' to '8' an immediate of so many bytes, 'z'
 * one of the operand's size up to 4, 'v' the same up to 8, 'b' ModRM and a byte, 'w' ModRM and 'z',
 * and 't' and 'T' as 'b' and 'w' for a test alone. 'p' is a prefix, and '?' is not known.
 */
static const char one_byte_forms[] = "mmmm1z??mmmm1z??mmmm1z??mmmm1z??"
                                     "mmmm1zp?mmmm1zp?mmmm1zp?mmmm1zp?"
                                     "pppppppppppppppp................"
                                     "???mppppzw1b....1111111111111111"
                                     "bw?bmmmmmmmmmmm?..........?.??.."
                                     "8888....1z......11111111vvvvvvvv"
                                     "bb2.??bw?.??.1??mmmm???.mmmmmmmm"
                                     "1111111144?1....p?pp..tT......mm";
static const char two_byte_forms[] = "mm???.?????.?m??mmmmmmmmmmmmmmmm"
                                     "????????mmmmmmmm?.??????????????"
                                     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmmbbbbmmm.????mmmm"
                                     "4444444444444444mmmmmmmmmmmmmmmm"
                                     "??.mbm?????mbmmmmmmmmmmmmmbmmmmm"
                                     "mmbmbbbm........mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm?";
_Static_assert(sizeof one_byte_forms == 257 && sizeof two_byte_forms == 257, "one for each");

static int64_t number_read(struct cursor *code, unsigned bytes)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < bytes; i++)
        number |= (uint64_t)cursor_u8(code) << (8 * i);
    uint64_t sign = bytes ? UINT64_C(1) << (8 * bytes - 1) : 0;
    return (int64_t)((number ^ sign) - sign);
}

static void operands_read(struct cursor *code, unsigned rex, struct x86_instruction *out)
{
    unsigned modrm = cursor_u8(code);
    unsigned mode = modrm >> 6;
    unsigned low = modrm & 7;
    unsigned high = rex & REX_B ? 8 : 0;
    out->variant = modrm >> 3 & 7;
    out->reg = out->variant + (rex & REX_R ? 8 : 0);
    if (mode == 3) {
        out->operand = low + high;
        return;
    }
    bool has_index = false;
    if (low == X86_RSP) {
        unsigned sib = cursor_u8(code);
        has_index = (sib >> 3 & 7) != X86_RSP || (rex & REX_X);
        low = sib & 7;
    }
    bool has_base = mode != 0 || low != X86_RBP;
    out->displacement = number_read(code, mode == 2 || !has_base ? 4 : mode);
    if (has_base && !has_index)
        out->base = low + high;
}

/* From the byte after 0x62, 0xc4 or 0xc5 to the opcode. */
static char vector_form_read(struct cursor *code, unsigned prefix)
{
    unsigned map = cursor_u8(code) & 7;
    if (prefix == 0xc5)
        map = 1;
    else
        cursor_bytes(code, prefix == 0xc4 ? 1 : 2);
    char form = two_byte_forms[cursor_u8(code)];
    if (map == 1)
        return strchr(".b", form) ? form : 'm';
    return (char)(map == 2 ? 'm' : map == 3 ? 'b' : '?');
}

static char form_read(struct cursor *code, unsigned first, struct x86_instruction *out)
{
    out->opcode = X86_VECTOR;
    if (first == 0x62 || first == 0xc4 || first == 0xc5)
        return vector_form_read(code, first);
    if (first != 0x0f) {
        out->opcode = first;
        return one_byte_forms[first];
    }
    unsigned second = cursor_u8(code);
    if (second == 0x38 || second == 0x3a) {
        cursor_u8(code);
        return second == 0x38 ? 'm' : 'b';
    }
    out->opcode = X86_TWO_BYTES + second;
    return two_byte_forms[second];
}

static unsigned immediate_bytes(char form, bool is_short, const struct x86_instruction *instruction)
{
    bool is_test = instruction->variant < 2;
    if (form == 'b' || (form == 't' && is_test))
        return 1;
    if (form == 'v' && instruction->is_wide)
        return 8;
    if (strchr("zvw", form) || (form == 'T' && is_test))
        return is_short && !instruction->is_wide ? 2 : 4;
    return form >= '1' && form <= '8' ? (unsigned)(form - '0') : 0;
}

bool x86_decode(struct cursor *code, struct x86_instruction *out)
{
    *out = (struct x86_instruction){
        .reg = X86_NO_REGISTER, .operand = X86_NO_REGISTER, .base = X86_NO_REGISTER};
    unsigned rex = 0;
    bool is_short = false;
    unsigned first;
    while (one_byte_forms[first = cursor_u8(code)] == 'p') {
        rex = first >> 4 == 4 ? first : 0;
        is_short |= first == 0x66;
    }
    out->is_wide = rex & REX_W;
    char form = form_read(code, first, out);
    if (strchr("mbwtT", form))
        operands_read(code, rex, out);
    out->immediate = number_read(code, immediate_bytes(form, is_short, out));
    return form != '?' && !code->failed;
}
