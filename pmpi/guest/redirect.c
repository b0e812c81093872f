#include "pmpi/guest/redirect.h"

#include <sys/mman.h>

enum { PAGE = 4096, CELLS = PAGE / sizeof(void *), MOST_PAGES = 16, CACHE_LINE = 64 };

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

/* Another thread may be running the instruction. It sees a store whole if that is in one line. */
bool redirect_call(const struct elf_object *object, const uint8_t *distance, void *function)
{
    typedef volatile int32_t __attribute__((aligned(1), may_alias)) unaligned;
    if ((uintptr_t)distance % CACHE_LINE + sizeof(int32_t) > CACHE_LINE)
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
