/*
 * A thunk is a function made at run time from a handler and a target, without writing code: it is
 * one of a fixed number of stubs. The handler sees the arguments as words, and may call the target
 * itself, or let the thunk jump to it as if the caller had. So one handler serves functions of any
 * signature, provided that they take and return only integers and pointers.
 */
#ifndef MPITRACE_GUEST_THUNK_H
#define MPITRACE_GUEST_THUNK_H

#define THUNK_BITS 12
#define THUNK_COUNT (1 << THUNK_BITS)
#define THUNK_CODE_SIZE 16

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
enum { THUNK_REGISTERS = 6 };
#else
enum { THUNK_REGISTERS = 8 };
#endif

/* The stack as the thunk has left it. Above a narrow argument, a word holds anything. */
struct thunk_call {
    uintptr_t registers[THUNK_REGISTERS];
    const uintptr_t *frame_pointer; /* the caller's */
    uintptr_t return_address;
    uintptr_t stack[];
};

struct thunk_result {
    uintptr_t value;
    const void *jump; /* if it is set, the call goes on there, with `registers` as they now are */
};

struct thunk;
typedef struct thunk_result thunk_handler(struct thunk_call *call, const struct thunk *thunk);

struct thunk {
    thunk_handler *handler;
    const void *target;
    const void *function, *context; /* for the handler */
};

/*
 * The address to call, or NULL if all are taken. Equal requests get the same, and none is ever
 * freed. It takes no lock.
 */
void *thunk_get(const struct thunk *wanted);

/* NULL if the address is not that of a thunk. */
const struct thunk *thunk_at(const void *address);

static inline uintptr_t thunk_argument(const struct thunk_call *call, unsigned index)
{
    return index < THUNK_REGISTERS ? call->registers[index] : call->stack[index - THUNK_REGISTERS];
}

static inline struct thunk_result thunk_jump(const struct thunk *thunk)
{
    return (struct thunk_result){.jump = thunk->target};
}

uintptr_t thunk_invoke(const void *function, const uintptr_t registers[THUNK_REGISTERS],
                       const uintptr_t *stack, size_t stack_count);

/* The same in fewer steps, for a function with at most so many arguments. */
enum { THUNK_SHORT = 5 };
uintptr_t thunk_invoke_short(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth,
                             uintptr_t fifth, const void *function);

/* Calls the target with the first `count` arguments. */
static inline struct thunk_result thunk_forward(const struct thunk_call *call,
                                                const struct thunk *thunk, size_t count)
{
    const uintptr_t *words = call->registers;
    size_t on_stack = count > THUNK_REGISTERS ? count - THUNK_REGISTERS : 0;
    return (struct thunk_result){
        .value = count <= THUNK_SHORT ? thunk_invoke_short(words[0], words[1], words[2], words[3],
                                                           words[4], thunk->target)
                                      : thunk_invoke(thunk->target, words, call->stack, on_stack)};
}

/*
 * Where the function of either returns to, and so also one that it ends with a jump to. The
 * word below the frame pointer is then the former's address.
 */
extern __attribute__((visibility("hidden"))) const char thunk_invoke_return[];

/* Marks a wrapper that does the work of a thunk, and calls the target through a pointer. */
#define THUNK_DIRECT __attribute__((section("direct_thunks")))
extern __attribute__((visibility("hidden"), weak))
const char direct_thunks_start[] __asm__("__start_direct_thunks"),
    direct_thunks_end[] __asm__("__stop_direct_thunks");

/* Whether a frame with this return address is a thunk's, which has passed a call on. */
static inline bool thunk_is_caller(uintptr_t return_address)
{
    return return_address == (uintptr_t)thunk_invoke_return ||
           (return_address > (uintptr_t)direct_thunks_start &&
            return_address < (uintptr_t)direct_thunks_end);
}

/* The return address, or one just inside the function of thunk_invoke() if that jumped here. */
static inline uintptr_t thunk_caller(const struct thunk_call *call)
{
    return call->return_address == (uintptr_t)thunk_invoke_return ? call->frame_pointer[-1] + 1
                                                                  : call->return_address;
}

#endif
#endif
