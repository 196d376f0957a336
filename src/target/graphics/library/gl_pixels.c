/* The size of the pixels in a transfer. The numbers are those of OpenGL's registry. */
#include "target/graphics/library/gl_wrappers.h"

static int components_of(uint32_t format)
{
    switch (format) {
    case 0x1901: /* STENCIL_INDEX */
    case 0x1902: /* DEPTH_COMPONENT */
    case 0x1903: /* RED */
    case 0x1906: /* ALPHA */
    case 0x1909: /* LUMINANCE */
    case 0x8D94: /* RED_INTEGER */
        return 1;
    case 0x190A: /* LUMINANCE_ALPHA */
    case 0x8227: /* RG */
    case 0x8228: /* RG_INTEGER */
        return 2;
    case 0x1907: /* RGB */
    case 0x80E0: /* BGR */
    case 0x8D98: /* RGB_INTEGER */
        return 3;
    case 0x1908: /* RGBA */
    case 0x80E1: /* BGRA */
    case 0x8D99: /* RGBA_INTEGER */
        return 4;
    default:
        return 0;
    }
}

/* 0 if it is unknown. */
static int pixel_bytes(uint32_t format, uint32_t type)
{
    switch (type) {
    case 0x1400: /* BYTE */
    case 0x1401: /* UNSIGNED_BYTE */
        return components_of(format);
    case 0x1402: /* SHORT */
    case 0x1403: /* UNSIGNED_SHORT */
    case 0x140B: /* HALF_FLOAT */
    case 0x8D61: /* HALF_FLOAT_OES */
        return 2 * components_of(format);
    case 0x1404: /* INT */
    case 0x1405: /* UNSIGNED_INT */
    case 0x1406: /* FLOAT */
        return 4 * components_of(format);
    case 0x8033: /* UNSIGNED_SHORT_4_4_4_4 */
    case 0x8034: /* UNSIGNED_SHORT_5_5_5_1 */
    case 0x8363: /* UNSIGNED_SHORT_5_6_5 */
    case 0x8366: /* UNSIGNED_SHORT_1_5_5_5_REV */
        return 2;
    case 0x8035: /* UNSIGNED_INT_8_8_8_8 */
    case 0x8367: /* UNSIGNED_INT_8_8_8_8_REV */
    case 0x8368: /* UNSIGNED_INT_2_10_10_10_REV */
    case 0x84FA: /* UNSIGNED_INT_24_8 */
    case 0x8C3B: /* UNSIGNED_INT_10F_11F_11F_REV */
    case 0x8C3E: /* UNSIGNED_INT_5_9_9_9_REV */
        return 4;
    default:
        return 0;
    }
}

void gl_moved_pixels(struct timed_call call, struct extent extent, uint32_t format, uint32_t type)
{
    int64_t bytes;
    if (__builtin_mul_overflow((int64_t)extent.width * extent.height,
                               (int64_t)extent.depth * pixel_bytes(format, type), &bytes))
        bytes = 0;
    timed_call_end_on_image(call, extent, bytes);
}
