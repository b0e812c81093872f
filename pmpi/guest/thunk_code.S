/* The stubs of thunk.h, the frame in which they call a handler, and the two that invoke. */
#include "pmpi/guest/assembly.h"
#include "pmpi/guest/thunk.h"

.macro begin_function symbol
    .p2align 4
    .globl \symbol
    .hidden \symbol
    .type \symbol, %function
\symbol:
    .cfi_startproc
.endm

.macro end_function symbol
    .cfi_endproc
    .size \symbol, . - \symbol
.endm

    .hidden thunks
    .globl thunk_invoke_return
    .hidden thunk_invoke_return
    .text

#if defined(__x86_64__)
.macro stub index
    endbr64
    movl $\index, %r11d
    jmp thunk_enter
.endm

.macro open_frame
    pushq %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

.macro close_frame
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
.endm

/* A variadic function also reads from %al how many vector registers hold arguments. */
.macro load_arguments from
    .set offset, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    movq offset(\from), %\register
    .set offset, offset + 8
    .endr
    xorl %eax, %eax
.endm

begin_function thunk_enter
    open_frame
    .irp register, r9, r8, rcx, rdx, rsi, rdi
    pushq %\register
    .endr
    movq %rsp, %rdi
    leaq thunks(%rip), %rsi
    shlq $5, %r11
    addq %r11, %rsi
    call *(%rsi)
    testq %rdx, %rdx
    jnz 1f
    .cfi_remember_state
    close_frame
    ret
    .cfi_restore_state
1:  movq %rdx, %r11
    load_arguments %rsp
    close_frame
    jmp *%r11
end_function thunk_enter

begin_function thunk_invoke
    endbr64
    open_frame
    pushq %rdi
    testb $1, %cl /* the stack stays aligned to 16 bytes */
    jnz 1f
    pushq %rdi
    jrcxz 2f
1:  pushq -8(%rdx, %rcx, 8)
    decq %rcx
    jnz 1b
2:  movq %rdi, %r11
    movq %rsi, %r10
    load_arguments %r10
    jmp .Lcall
end_function thunk_invoke

begin_function thunk_invoke_short
    endbr64
    open_frame
    pushq %r9
    pushq %r9
    movq %r9, %r11
    xorl %eax, %eax
.Lcall:
    call *%r11
thunk_invoke_return:
    close_frame
    ret
end_function thunk_invoke_short

#else
.macro stub index
    hint #34 /* bti c */
    mov w17, #\index
    b thunk_enter
.endm

.macro open_frame
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
.endm

.macro close_frame
    mov sp, x29
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
.endm

.macro argument_registers operation, at
    \operation x0, x1, [\at]
    \operation x2, x3, [\at, #16]
    \operation x4, x5, [\at, #32]
    \operation x6, x7, [\at, #48]
.endm

begin_function thunk_enter
    open_frame
    sub sp, sp, #64
    argument_registers stp, sp
    mov x0, sp
    adrp x1, thunks
    add x1, x1, :lo12:thunks
    add x1, x1, x17, lsl #5
    ldar x16, [x1]
    blr x16
    cbnz x1, 1f
    .cfi_remember_state
    close_frame
    ret
    .cfi_restore_state
1:  mov x16, x1
    argument_registers ldp, sp
    close_frame
    br x16
end_function thunk_enter

begin_function thunk_invoke
    hint #34
    open_frame
    add x4, x3, #2 /* a word for the function, and the stack stays aligned to 16 bytes */
    and x4, x4, #-2
    sub sp, sp, x4, lsl #3
    str x0, [x29, #-8]
    cbz x3, 2f
1:  sub x3, x3, #1
    ldr x4, [x2, x3, lsl #3]
    str x4, [sp, x3, lsl #3]
    cbnz x3, 1b
2:  mov x16, x0
    mov x17, x1
    argument_registers ldp, x17
    b .Lcall
end_function thunk_invoke

begin_function thunk_invoke_short
    hint #34
    open_frame
    stp x5, x5, [sp, #-16]!
    mov x16, x5
.Lcall:
    blr x16
thunk_invoke_return:
    close_frame
    ret
end_function thunk_invoke_short
#endif

begin_function thunk_code
    .set number, 0
    .rept THUNK_COUNT
    stub number
    .balign THUNK_CODE_SIZE
    .set number, number + 1
    .endr
end_function thunk_code

    object_notes
