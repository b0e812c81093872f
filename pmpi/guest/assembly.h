/* What every file of assembly ends with, or the linker would drop the library's protections. */
/* clang-format off */
#if defined(__x86_64__)
#define PROPERTY_TYPE 0xc0000002 /* GNU_PROPERTY_X86_FEATURE_1_AND */
#define PROPERTY_BITS 3          /* indirect branch tracking, shadow stack */
#elif defined(__aarch64__)
#define PROPERTY_TYPE 0xc0000000 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
#define PROPERTY_BITS 1          /* branch target identification */
#else
#error "mpitrace has assembly for x86-64 and aarch64 only"
#endif

.macro object_notes
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long PROPERTY_TYPE, 4, PROPERTY_BITS, 0

    .section .note.GNU-stack, "", %progbits
.endm
