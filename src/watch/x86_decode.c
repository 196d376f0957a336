#include "watch/x86_decode.h"

#include "base/memory.h"

enum {
    LONGEST_INSTRUCTION = 15
};

/* What follows each opcode:
 *   .  nothing                m  ModRM                       p  it is a prefix       x  it is invalid
 *   b  1 byte                 B  ModRM and 1 byte            j  a 1-byte distance    J  a 4-byte distance
 *   z  2 or 4 bytes           Z  ModRM and 2 or 4 bytes      w  2 bytes              e  3 bytes
 *   v  2, 4 or 8 bytes        a  an address                  t, T  as B, Z for TEST, and otherwise as m */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzpxmmmmbzpx"
                                     "mmmmbzpxmmmmbzpx"
                                     "pppppppppppppppp"
                                     "................"
                                     "xxxmppppzZbB...."
                                     "jjjjjjjjjjjjjjjj"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZe.w..bx."
                                     "mmmmxxx.mmmmmmmm"
                                     "jjjjbbbbJJxj...."
                                     "p.pp..tT......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "JJJJJJJJJJJJJJJJ"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmxx...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

/* Steps over escape bytes or a VEX or EVEX prefix. */
static const uint8_t *read_map(const uint8_t *at, unsigned *map)
{
    switch (at[0]) {
    case 0x0f:
        *map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
        return at + (*map == 1 ? 1 : 2);
    case 0xc5:
        *map = 1;
        return at + 2;
    case 0xc4:
        *map = at[1] & 0x1f;
        return at + 3;
    case 0x62:
        *map = at[1] & 7;
        return at + 4;
    default:
        return at;
    }
}

static char form_of(unsigned map, uint8_t opcode)
{
    if (map < 2)
        return (map ? two_byte_forms : one_byte_forms)[opcode];
    return map < 7 ? "mBxmm"[map - 2] : 'x';
}

static const uint8_t *read_modrm(const uint8_t *at, struct instruction *out)
{
    out->modrm = *at++;
    unsigned mode = out->modrm >> 6, base = out->modrm & 7;
    if (mode != 3 && base == 4) {
        out->sib = *at++;
        base = out->sib & 7;
    }
    return at + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

bool x86_decode(const uint8_t *code, size_t available, struct instruction *out)
{
    /* The padding lets the reads below go unchecked. */
    uint8_t bytes[3 * LONGEST_INSTRUCTION] = {0};
    available = MIN(available, LONGEST_INSTRUCTION);
    memcpy(bytes, code, available);
    *out = (struct instruction){0};

    const uint8_t *at = bytes;
    bool has_short_operand = false, has_short_address = false, is_wide = false;
    for (; one_byte_forms[*at] == 'p'; at++) {
        has_short_operand |= *at == 0x66;
        has_short_address |= *at == 0x67;
        is_wide = (*at & 0xf8) == 0x48;
    }
    at = read_map(at, &out->map);
    out->opcode = *at++;
    char form = form_of(out->map, out->opcode);
    if (strchr("mBZtT", form))
        at = read_modrm(at, out);
    unsigned extension = out->modrm >> 3 & 7;
    bool is_xop = !out->map && out->opcode == 0x8f && extension;
    if (form == 'x' || is_xop)
        return false;
    if (strchr("tT", form) && extension > 1)
        form = 'm';

    out->is_relative = form == 'j' || form == 'J';
    if (form == 'j')
        out->distance = *at < 0x80 ? *at : *at - 0x100;
    if (form == 'J')
        memcpy(&out->distance, at, sizeof out->distance);

    size_t operand_bytes = has_short_operand && !is_wide ? 2 : 4;
    at += strchr("bBjt", form)  ? 1
          : strchr("zZT", form) ? operand_bytes
          : form == 'v'         ? (is_wide ? 8 : operand_bytes)
          : form == 'a'         ? (has_short_address ? 4 : 8)
          : form == 'J'         ? 4
          : form == 'e'         ? 3
          : form == 'w'         ? 2
                                : 0;
    out->length = (size_t)(at - bytes);
    return out->length <= available;
}
