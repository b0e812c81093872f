/*
 * The stubs of stubs.h, one for each line of the generated names.inc. The front exports them under
 * both names, which catches the Fortran bindings too. A back end assembles them with
 * PRIVATE_STUBS, so that its own PMPI_ calls go straight to the MPI.
 */
#include "pmpi/guest/assembly.h"

#if defined(__x86_64__)
.macro jump_through slot
    endbr64
    leaq \slot(%rip), %r11
    jmp *(%r11)
.endm

.macro resolve_and_jump
    endbr64
    subq $184, %rsp
    .cfi_adjust_cfa_offset 184
    .set offset, 128
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    movq %\register, offset(%rsp)
    .set offset, offset + 8
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16 * \n(%rsp)
    .endr
    movq %r11, %rdi
    call stub_resolve
    movq %rax, %r11
    .set offset, 128
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    movq offset(%rsp), %\register
    .set offset, offset + 8
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \n(%rsp), %xmm\n
    .endr
    addq $184, %rsp
    .cfi_adjust_cfa_offset -184
    jmp *%r11
.endm

#else
.macro jump_through slot
    hint #34 /* bti c */
    adrp x17, \slot
    add x17, x17, :lo12:\slot
    ldar x16, [x17]
    br x16
.endm

.macro argument_registers operation
    \operation x0, x1, [sp, #16]
    \operation x2, x3, [sp, #32]
    \operation x4, x5, [sp, #48]
    \operation x6, x7, [sp, #64]
    \operation q0, q1, [sp, #80]
    \operation q2, q3, [sp, #112]
    \operation q4, q5, [sp, #144]
    \operation q6, q7, [sp, #176]
.endm

.macro resolve_and_jump
    hint #34
    stp x29, x30, [sp, #-208]!
    .cfi_adjust_cfa_offset 208
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    argument_registers stp
    mov x0, x17
    bl stub_resolve
    mov x16, x0
    argument_registers ldp
    ldp x29, x30, [sp], #208
    .cfi_adjust_cfa_offset -208
    .cfi_restore x29
    .cfi_restore x30
    br x16
.endm
#endif

.macro function symbol
    .globl \symbol
    .type \symbol, %function
    .size \symbol, 20
\symbol:
.endm

.macro stub name, prefix=MPI
    .p2align 5
#ifdef PRIVATE_STUBS
    .hidden P\prefix\()_\name
#else
    function \prefix\()_\name
#endif
    function P\prefix\()_\name
    jump_through .Lslot_\prefix\()_\name
    .pushsection .rodata
.Lname_\prefix\()_\name:
    .asciz "P\prefix\()_\name"
    .popsection
    .pushsection .data
    .p2align 3
.Lslot_\prefix\()_\name:
    .quad first_call, .Lname_\prefix\()_\name
    .popsection
.endm

    .text
    .p2align 4
first_call:
    .cfi_startproc
    resolve_and_jump
    .cfi_endproc

    .cfi_startproc
#include "pmpi/generated/names.inc"
    .cfi_endproc

    object_notes
