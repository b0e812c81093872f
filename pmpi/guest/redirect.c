#include "pmpi/guest/redirect.h"

#include <string.h>
#include <sys/mman.h>

#include "trace/base/array.h"

enum { PAGE = 4096, CELLS = PAGE / sizeof(void *), MOST_PAGES = 16 };

/* What GNU ld writes around a stub's distance: plainly, and in two ways for Intel's CET. */
static const struct stub_form {
    uint8_t size, distance_at;
    char bytes[16];
} stub_forms[] = {
    {8, 2, "\xff\x25....\x66\x90"},
    {16, 6, "\xf3\x0f\x1e\xfa\xff\x25....\x66\x0f\x1f\x44\x00"},
    {16, 7, "\xf3\x0f\x1e\xfa\xf2\xff\x25....\x0f\x1f\x44\x00"},
};

/* Slots of the tracer's own. An instruction reaches only those within 2 GiB. */
static void **pages[MOST_PAGES];

static bool is_in_reach(const uint8_t *instruction, void *const *page)
{
    intptr_t distance = (intptr_t)page - (intptr_t)instruction;
    return distance > INT32_MIN + 2 * PAGE && distance < INT32_MAX - 2 * PAGE;
}

/* Below the program there is room. For a library the kernel finds some among the others. */
static void **map_page(const struct elf_object *object, const uint8_t *instruction)
{
    void *page = mmap((void *)(object->range.start / PAGE * PAGE - PAGE), PAGE,
                      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    if (is_in_reach(instruction, page))
        return page;
    munmap(page, PAGE);
    return NULL;
}

static void **find_cell(const struct elf_object *object, const uint8_t *instruction, void *function)
{
    for (void ***page = pages; page < pages + MOST_PAGES; page++) {
        if (!*page && !(*page = map_page(object, instruction)))
            return NULL;
        if (!is_in_reach(instruction, *page))
            continue;
        for (void **cell = *page; cell < *page + CELLS; cell++)
            if (!*cell || *cell == function) {
                *cell = function;
                return cell;
            }
    }
    return NULL;
}

static bool has_form(const uint8_t *stub, const struct stub_form *form)
{
    size_t after = form->distance_at + sizeof(int32_t);
    return (uintptr_t)stub % form->size == 0 && memcmp(stub, form->bytes, form->distance_at) == 0 &&
           memcmp(stub + after, form->bytes + after, form->size - after) == 0;
}

/*
 * Only the start of a function is sure to be that of an instruction. The linker describes its row
 * of stubs as one function, so there must be nothing but stubs from there on.
 */
static bool is_in_stub(const struct elf_object *object, const uint8_t *distance)
{
    uintptr_t start = elf_function_around(object->unwind_index, (uintptr_t)distance).start;
    for (const struct stub_form *form = stub_forms; form < stub_forms + COUNT_OF(stub_forms);
         form++)
        for (const uint8_t *stub = (const uint8_t *)start;
             stub && stub < distance && has_form(stub, form); stub += form->size)
            if (stub + form->distance_at == distance)
                return true;
    return false;
}

/*
 * Another thread may be running the stub. That is aligned, so the distance lies in one cache line,
 * and the thread sees either the old or the new. The page stays executable throughout.
 */
bool redirect_stub(const struct elf_object *object, const uint8_t *distance, void *function)
{
    typedef volatile int32_t __attribute__((aligned(1), may_alias)) unaligned;
    if (!is_in_stub(object, distance))
        return false;
    void **cell = find_cell(object, distance, function);
    void *page = (void *)((uintptr_t)distance / PAGE * PAGE);
    bool is_protected = !elf_is_writable(page);
    if (!cell || (is_protected && mprotect(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) != 0))
        return false;
    *(unaligned *)distance = (int32_t)((intptr_t)cell - (intptr_t)(distance + sizeof(int32_t)));
    if (is_protected)
        mprotect(page, PAGE, PROT_READ | PROT_EXEC);
    return true;
}
