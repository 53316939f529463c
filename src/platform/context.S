/* context.S: context.h for x86-64 and AArch64.
 *
 * Every saved context has the same layout, so the unwind rules hold on both sides of a switch.
 * tools/gdb/rookery_gdb/frames.py knows that layout too.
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

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* The mode that new contexts and threads start with, laid out as in a saved context. */
    .data
    .p2align 3
initial_mode:
#if defined(__x86_64__)
    .short 0x1f80, 0x037f, 0, 0 /* what the ABI gives a new program */
#else
    .quad 0
#endif

#if defined(__x86_64__)

/* The lowest word of a context: the used half of MXCSR, the x87 control word, and errno. */
#define SSE_MODE 0
#define X87_MODE 2
#define ERRNO 4
#define SSE_FLAGS 0x3f

.macro store_mode to
    stmxcsr SSE_MODE(\to)
    fnstcw X87_MODE(\to)
.endm

/* Goes to `label` if the mode at `wanted` is not the one at `present`. Loading a mode costs several
 * times as much as comparing, and is seldom needed. */
.macro if_mode_differs present, wanted, label
    movzwl SSE_MODE(\present), %eax
    movzwl X87_MODE(\present), %r9d
    xorw SSE_MODE(\wanted), %ax
    xorw X87_MODE(\wanted), %r9w
    andl $~SSE_FLAGS, %eax
    orl %r9d, %eax
    jnz \label
.endm

/* An x87 flag that other code has raised would trap as soon as the new mode enabled its trap. */
.macro load_mode from
    movzwl SSE_MODE(\from), %eax
    movl %eax, -8(%rsp)
    ldmxcsr -8(%rsp)
    fnclex
    fldcw X87_MODE(\from)
.endm

/* Leaves the saved context's address in %r10. */
.macro save_context
    .irp register, rbp, rbx, r12, r13, r14, r15
    pushq %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
    .endr
    subq $8, %rsp
    .cfi_adjust_cfa_offset 8
    store_mode %rsp
    movl (%r8), %eax
    movl %eax, ERRNO(%rsp)
    movq %rsp, (%rdi)
    movq %rsp, %r10
.endm

function rk__initial_mode_record
    leaq initial_mode(%rip), %rax
    store_mode %rax
    ret
end rk__initial_mode_record

function rk__initial_mode_load
    leaq initial_mode(%rip), %rdi
    load_mode %rdi
    ret
end rk__initial_mode_load

function rk__context_switch
    save_context
    label rk__context_saved
    movq %rsi, %rsp
    if_mode_differs %r10, %rsi, 2f
    .cfi_remember_state
1:  movl ERRNO(%rsp), %eax
    movl %eax, (%r8)
    addq $8, %rsp
    .cfi_adjust_cfa_offset -8
    .irp register, r15, r14, r13, r12, rbx, rbp
    popq %\register
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\register
    .endr
    movq %rcx, %rdi
    jmp *%rdx
    .cfi_restore_state
2:  load_mode %rsi
    jmp 1b
end rk__context_switch

function rk__context_start
    save_context
    leaq initial_mode(%rip), %r11
    if_mode_differs %r10, %r11, 3f
2:  movl $0, (%r8)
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
3:  load_mode %r11
    jmp 2b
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

#define MODE 160 /* errno follows */
#define CONTEXT_SIZE 176

/* Sets the mode in x11, unless it is the one in x10: writing the register is slow. */
.macro change_mode
    cmp x10, x11
    b.eq 9f
    msr fpcr, x11
9:
.endm

.macro fetch_initial_mode
    adrp x11, initial_mode
    ldr x11, [x11, :lo12:initial_mode]
.endm

function rk__initial_mode_record
    mrs x10, fpcr
    adrp x11, initial_mode
    str x10, [x11, :lo12:initial_mode]
    ret
end rk__initial_mode_record

function rk__initial_mode_load
    fetch_initial_mode
    msr fpcr, x11
    ret
end rk__initial_mode_load

/* Leaves the present mode in x10. */
.macro save_context
    sub sp, sp, #CONTEXT_SIZE
    .cfi_adjust_cfa_offset CONTEXT_SIZE
    each_pair stp
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mrs x10, fpcr
    ldr w9, [x4]
    stp x10, x9, [sp, #MODE]
    mov x9, sp
    str x9, [x0]
.endm

function rk__context_switch
    save_context
    label rk__context_saved
    mov sp, x1
    each_pair ldp
    ldp x11, x9, [sp, #MODE]
    change_mode
    str w9, [x4]
    add sp, sp, #CONTEXT_SIZE
    .cfi_adjust_cfa_offset -CONTEXT_SIZE
    .cfi_restore x29
    .cfi_restore x30
    mov x0, x3
    mov x16, x2
    br x16
end rk__context_switch

function rk__context_start
    save_context
    fetch_initial_mode
    change_mode
    str wzr, [x4]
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
