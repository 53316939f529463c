/* context.S: context.h for x86-64 and AArch64.
 *
 * Every saved context has the same layout, so the unwind rules hold on both sides of a switch.
 * The file carries no mark for shadow stacks, which therefore stay off in a program that links it.
 */
.macro function name
    .text
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

#if defined(__x86_64__)

.macro save_context
    .irp register, rbp, rbx, r12, r13, r14, r15
    pushq %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
    .endr
    movq %rsp, (%rdi)
.endm

function rk__context_switch
    save_context
    movq %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbx, rbp
    popq %\register
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\register
    .endr
    movq %rcx, %rdi
    jmp *%rdx
end rk__context_switch

function rk__context_start
    save_context
    movq %rsi, %rsp
    .cfi_undefined %rip
    /* What the last task left in registers must not look like roots to the next. */
    .irp register, ebp, ebx, r12d, r13d, r14d, r15d
    xorl %\register, %\register
    .endr
    movq %rcx, %rdi
    /* Not a call: that would leave an address that is never returned to on the processor's stack of
     * predictions, and so spoil those of the next task. */
    leaq 1f(%rip), %rax
    pushq %rax
    jmp *%rdx
1:  ud2
end rk__context_start

#elif defined(__aarch64__)

.macro each_pair operation
    \operation x29, x30, [sp, #0]
    \operation x19, x20, [sp, #16]
    \operation x21, x22, [sp, #32]
    \operation x23, x24, [sp, #48]
    \operation x25, x26, [sp, #64]
    \operation x27, x28, [sp, #80]
    \operation d8, d9, [sp, #96]
    \operation d10, d11, [sp, #112]
    \operation d12, d13, [sp, #128]
    \operation d14, d15, [sp, #144]
.endm

.macro save_context
    sub sp, sp, #160
    .cfi_adjust_cfa_offset 160
    each_pair stp
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x9, sp
    str x9, [x0]
.endm

function rk__context_switch
    save_context
    mov sp, x1
    each_pair ldp
    add sp, sp, #160
    .cfi_adjust_cfa_offset -160
    .cfi_restore x29
    .cfi_restore x30
    mov x0, x3
    mov x16, x2
    br x16
end rk__context_switch

function rk__context_start
    save_context
    mov sp, x1
    .cfi_undefined x30
    .irp register, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29
    mov \register, #0
    .endr
    .irp register, d8, d9, d10, d11, d12, d13, d14, d15
    fmov \register, xzr
    .endr
    mov x0, x3
    adr x30, 1f
    mov x16, x2
    br x16
1:  brk #0
end rk__context_start

#endif

    .section .note.GNU-stack, "", %progbits
