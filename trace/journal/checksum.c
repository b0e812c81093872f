#include "trace/journal/checksum.h"

#include <zlib.h>

#ifdef __x86_64__
#include <wmmintrin.h>

enum { LANES = 4, STRIDE = LANES * sizeof(__m128i) };

/*
 * A CRC is the remainder of a polynomial. So any 16 bytes may be replaced by zeros if their product
 * with x^n, modulo the CRC's polynomial, is added n bits further on. That leaves only the last
 * stride for zlib. `size` is a multiple of it.
 */
static __attribute__((target("pclmul"))) uint32_t reduce(uint32_t so_far, const __m128i *at,
                                                         size_t size)
{
    /* For each half of a lane: x^(512 - 32) and x^(512 + 32), in zlib's order of bits. */
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    const __m128i *end = at + size / sizeof *at;
    __m128i lanes[LANES];
    for (size_t i = 0; i < LANES; i++)
        lanes[i] = _mm_loadu_si128(at++);
    lanes[0] ^= _mm_cvtsi32_si128(~so_far);
    while (at < end) {
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++)
            lanes[i] = _mm_clmulepi64_si128(lanes[i], factors, 0x00) ^
                       _mm_clmulepi64_si128(lanes[i], factors, 0x11) ^ _mm_loadu_si128(at++);
    }
    return crc32_z(UINT32_MAX, (const uint8_t *)lanes, sizeof lanes);
}
#endif

uint32_t journal_checksum(uint32_t so_far, const void *bytes, size_t size)
{
    size_t done = 0;
#ifdef __x86_64__
    if (size >= STRIDE && __builtin_cpu_supports("pclmul"))
        so_far = reduce(so_far, bytes, done = size - size % STRIDE);
#endif
    return crc32_z(so_far, (const uint8_t *)bytes + done, size - done);
}
