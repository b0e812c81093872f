#include "pmpi/sources/sampling/own_work.h"

#include <link.h>
#include <string.h>

#include "pmpi/guest/thunk.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/thread.h"
#include "trace/base/array.h"

enum { LONGEST_CALL = 6 };

/* The front's and the back end's. */
static struct address_range own_code[2];

static int note_if_own(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    size_t *count = argument;
    for (size_t i = 0; i < object->dlpi_phnum && *count < COUNT_OF(own_code); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        struct module_code code;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            modules_find_code(object->dlpi_addr + segment->p_vaddr, &code) &&
            code.kind == MODULE_TRACER)
            own_code[(*count)++] = code.range;
    }
    return *count == COUNT_OF(own_code);
}

void own_work_prepare(void)
{
    dl_iterate_phdr(note_if_own, &(size_t){0});
}

static const struct address_range *find_own_code(uintptr_t address)
{
    for (size_t i = 0; i < COUNT_OF(own_code); i++)
        if (address_range_holds(own_code[i], address, 1))
            return &own_code[i];
    return NULL;
}

/*
 * A wrapper passes the program's call on through a pointer. What the tracer wants of the MPI or of
 * libc for itself, it calls by name. So the instruction tells, and a call need set no flag.
 */
static bool passes_call_on(const struct address_range *code, uintptr_t return_address)
{
    const uint8_t *next = (const uint8_t *)return_address;
    if (return_address - code->start < LONGEST_CALL)
        return false;
#if defined(__x86_64__)
    int32_t distance;
    memcpy(&distance, next - sizeof distance, sizeof distance);
    bool is_direct = next[-5] == 0xe8 && address_range_holds(*code, return_address + distance, 1);
    return !is_direct && !(next[-6] == 0xff && next[-5] == 0x15); /* with -fno-plt */
#else
    return next[-1] == 0xd6; /* BLR */
#endif
}

static bool is_in_recorded_call(const struct thread *thread)
{
    return thread && thread->open_calls && thread->calls.depth > thread->outer_depth;
}

bool own_work_was_interrupted(uintptr_t stack_pointer, const uintptr_t *addresses, size_t count)
{
    const struct thread *thread = thread_current();
    /* These two also cover the isolated libraries, from which no stack can be unwound. */
    bool is_own = section_has_on_stack(stack_pointer) || (thread && thread->is_reading_metrics);
    bool outermost_passes_on = false;
    for (size_t i = 0; i < count; i++) {
        /* From here outward, the tracer has only passed on a call of a runtime or of a body. */
        if (i > 0 && thunk_is_caller(addresses[i]))
            break;
        const struct address_range *code = find_own_code(addresses[i]);
        if (code) {
            outermost_passes_on = i > 0 && passes_call_on(code, addresses[i]);
            is_own |= !outermost_passes_on;
        }
    }
    /* What the MPI calls back is MPI time, such as the wait for all ranks in MPI_Finalize. */
    return is_own && !(outermost_passes_on && is_in_recorded_call(thread));
}
