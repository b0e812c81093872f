/*
 * call_on_stack(argument, work, top) calls work(argument) on the stack that ends at `top`, or on the
 * caller's if that is NULL, in the default floating-point environment. Then it restores the
 * caller's modes, traps and flags. <fenv.h> would need libm, which the front must not load.
 *
 * It is marked as a signal frame, since unwinders expect only those to lead to another stack.
 */
#include "pmpi/guest/assembly.h"

    .text
    .p2align 4
    .globl call_on_stack
    .hidden call_on_stack
    .type call_on_stack, %function
call_on_stack:
    .cfi_startproc
    .cfi_signal_frame

#if defined(__x86_64__)
#define SSE_STATE -4(%rbp)
#define X87_CONTROL -6(%rbp)
#define X87_STATUS -8(%rbp)
#define X87_ENVIRONMENT -48(%rbp) /* its status word is four bytes in */
    endbr64
    pushq %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
    subq $48, %rsp
    stmxcsr SSE_STATE
    fnstcw X87_CONTROL
    fnstsw X87_STATUS
    testb $0x80, X87_STATUS /* a trap is pending, which fldcw would raise */
    jz 1f
    fnclex
1:  ldmxcsr default_sse_state(%rip)
    fldcw default_x87_control(%rip)
    testq %rdx, %rdx
    cmovnzq %rdx, %rsp
    call *%rsi
    leaq X87_ENVIRONMENT, %rsp
    ldmxcsr SSE_STATE
    fnstsw %ax
    cmpb X87_STATUS, %al
    jne 2f
    fldcw X87_CONTROL
    jmp 3f
2:  fnstenv X87_ENVIRONMENT /* the only way to set the flags, and slow */
    movw X87_CONTROL, %ax
    movw %ax, (%rsp)
    movb X87_STATUS, %al
    movb %al, 4(%rsp)
    fldenv X87_ENVIRONMENT
3:  leave
    .cfi_def_cfa %rsp, 8
    ret

    .pushsection .rodata
    .p2align 2
default_sse_state:
    .long 0x1f80
default_x87_control:
    .short 0x37f
    .popsection

#else
    hint #34 /* bti c */
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    .cfi_def_cfa_register x29
    mrs x3, fpcr
    mrs x4, fpsr
    stp x3, x4, [x29, #16]
    msr fpcr, xzr
    cbz x2, 1f
    mov sp, x2
1:  blr x1
    mov sp, x29
    ldp x3, x4, [x29, #16]
    msr fpcr, x3
    msr fpsr, x4
    ldp x29, x30, [sp], #32
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
#endif

    .cfi_endproc
    .size call_on_stack, . - call_on_stack

    object_notes
