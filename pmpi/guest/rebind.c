#include "pmpi/guest/rebind.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "pmpi/guest/guest.h"
#include "pmpi/guest/module_watch.h"
#include "pmpi/guest/redirect.h"
#include "pmpi/guest/section.h"
#include "pmpi/guest/thunk.h"
#include "trace/base/order.h"

#if defined(__x86_64__)
enum { PLT_SLOT = R_X86_64_JUMP_SLOT, GOT_SLOT = R_X86_64_GLOB_DAT, VARIABLE = R_X86_64_64 };
#else
enum { PLT_SLOT = R_AARCH64_JUMP_SLOT, GOT_SLOT = R_AARCH64_GLOB_DAT, VARIABLE = R_AARCH64_ABS64 };
#endif

enum { MOST_SLOTS = 512, MOST_PASSES = 4 };

struct slot {
    void **place;
    struct import import;
    unsigned type;
    bool keeps_address, is_read, is_called;
    void *replacement; /* for the calls through a slot that keeps its address */
};

struct pass {
    uint64_t settled_loads; /* if no more objects were loaded, none is being relocated */
    const struct elf_object *objects, *own; /* the latter has the replacements */
    size_t object_count;
    struct lookup_questions questions;
    size_t slot_count;
    struct slot slots[MOST_SLOTS];
    bool is_lazy; /* the object at hand has a slot that is not bound yet */
    bool is_settled;
    bool has_left_calls; /* that could not be redirected */
};

enum progress { DONE, LATER, MISSED };

static struct rebinder *_Atomic rebinders;
static atomic_bool is_stopped;
static atomic_bool may_be_behind; /* after a dlopen(), or an update that has left work */

/* Such a call already passes through the program's own slot. */
static bool is_programs_stub(const struct pass *pass, const char *name, const void *target)
{
    const Elf64_Sym *symbol =
        elf_holds(pass->objects, target) ? elf_find_symbol(pass->objects, name, NULL) : NULL;
    return symbol && symbol->st_shndx == SHN_UNDEF;
}

/* Leaves the target NULL if there is nothing to replace. */
static enum progress find_target(struct pass *pass, const struct elf_reference *reference,
                                 struct import *import)
{
    const struct elf_object *object = import->object;
    void *value = __atomic_load_n(reference->place, __ATOMIC_RELAXED);
    bool is_plt = ELF64_R_TYPE(reference->relocation->r_info) == PLT_SLOT;
    /* Until its first call, a slot leads to the object's own code that asks the dynamic linker. */
    if (is_plt && elf_holds(object, value)) {
        const char *file, *version = elf_needed_version(object, reference->symbol, &file);
        enum lookup_outcome outcome =
            lookup_function(object, import->name, version, &pass->questions, &import->target);
        return outcome == LOOKUP_DONE ? DONE : outcome == LOOKUP_ASKED ? LATER : MISSED;
    }
    if (!value && ELF64_ST_BIND(reference->symbol->st_info) == STB_WEAK)
        return DONE;
    /* An object is listed before it is relocated, and holds addresses from its file until then. */
    if ((uintptr_t)value < object->range.end - (uintptr_t)object->base && !lookup_owner(value))
        return LATER;
    if (!elf_holds(pass->own, value) && !is_programs_stub(pass, import->name, value))
        import->target = value;
    import->was_used = is_plt;
    return DONE;
}

static enum progress find_slots(struct pass *pass, const struct rebinder *rebinder,
                                const struct elf_object *object)
{
    enum progress progress = DONE;
    struct elf_reference reference;
    pass->slot_count = 0;
    pass->is_lazy = false;
    for (struct elf_cursor cursor = {0}; elf_next_reference(object, &cursor, &reference);) {
        unsigned type = ELF64_R_TYPE(reference.relocation->r_info);
        if (type == PLT_SLOT && !pass->is_lazy && reference.symbol->st_shndx == SHN_UNDEF)
            pass->is_lazy = elf_holds(object, __atomic_load_n(reference.place, __ATOMIC_RELAXED));
        bool is_variable = type == VARIABLE && rebinder->takes_variable;
        if ((type != PLT_SLOT && type != GOT_SLOT && !is_variable) ||
            reference.symbol->st_shndx != SHN_UNDEF || !rebinder->wants(reference.name) ||
            (is_variable &&
             !(rebinder->takes_variable(reference.place) && elf_is_writable(reference.place))))
            continue;
        struct import import = {.object = object, .name = reference.name};
        enum progress step = find_target(pass, &reference, &import);
        if (step == MISSED || pass->slot_count == MOST_SLOTS)
            return MISSED;
        if (step == LATER)
            progress = LATER;
        else if (import.target)
            pass->slots[pass->slot_count++] =
                (struct slot){.place = reference.place, .import = import, .type = type};
    }
    return progress;
}

static void note_use(struct elf_slot_use use, void *argument)
{
    struct pass *pass = argument;
    for (struct slot *slot = pass->slots; slot < pass->slots + pass->slot_count; slot++)
        if (slot->place == use.slot)
            *(use.is_call ? &slot->is_called : &slot->is_read) = true;
}

static bool has_plt_slot(const struct pass *pass, const char *name)
{
    for (const struct slot *slot = pass->slots; slot < pass->slots + pass->slot_count; slot++)
        if (slot->type == PLT_SLOT && strcmp(slot->import.name, name) == 0)
            return true;
    return false;
}

static void include_slot(struct address_range *places, const struct slot *slot)
{
    places->start =
        places->end ? earlier(places->start, (uintptr_t)slot->place) : (uintptr_t)slot->place;
    places->end = later(places->end, (uintptr_t)(slot->place + 1));
}

/*
 * Marks the slots that must stay. Returns whether the object has a function that it can call only
 * through a pointer.
 */
static bool keep_addresses(struct pass *pass, const struct rebinder *rebinder,
                           const struct elf_object *object)
{
    struct slot *end = pass->slots + pass->slot_count;
    struct address_range places = {0};
    for (struct slot *slot = pass->slots; slot < end; slot++) {
        slot->keeps_address = slot->type == GOT_SLOT && rebinder->keeps_address(slot->import.name);
        if (slot->keeps_address)
            include_slot(&places, slot);
    }
    if (places.end)
        elf_find_slot_uses(object, places, note_use, pass);
    bool misses_calls = false;
    for (struct slot *slot = pass->slots; slot < end; slot++) {
        bool has_other = slot->keeps_address && has_plt_slot(pass, slot->import.name);
        slot->keeps_address &= has_other || slot->is_read;
        if (slot->keeps_address && !slot->is_called) {
            slot->import.target = NULL;
            misses_calls |= !has_other;
        }
    }
    return misses_calls;
}

static void redirect_use(struct elf_slot_use use, void *argument)
{
    struct pass *pass = argument;
    for (struct slot *slot = pass->slots; slot < pass->slots + pass->slot_count; slot++)
        if (use.is_call && slot->place == use.slot && slot->replacement)
            pass->has_left_calls |=
                !redirect_stub(slot->import.object, use.distance, slot->replacement);
}

/* Returns whether all calls through the slots now reach their replacements. */
static bool replace_slots(struct pass *pass, const struct rebinder *rebinder,
                          const struct elf_object *object)
{
    struct address_range kept = {0};
    for (struct slot *slot = pass->slots; slot < pass->slots + pass->slot_count; slot++) {
        slot->import.was_used &= pass->is_lazy;
        void *replacement = slot->import.target ? rebinder->replace(&slot->import) : NULL;
        if (replacement && slot->keeps_address) {
            slot->replacement = replacement;
            include_slot(&kept, slot);
        } else if (replacement) {
            __atomic_store_n(slot->place, replacement, __ATOMIC_RELEASE);
        }
    }
    pass->has_left_calls = false;
    if (kept.end)
        elf_find_slot_uses(object, kept, redirect_use, pass);
    return !pass->has_left_calls;
}

/* All of an object's slots or none, since its functions may come in pairs. */
static enum progress rebind_object(struct pass *pass, const struct rebinder *rebinder,
                                   const struct elf_object *object)
{
    if (object == pass->own || (rebinder->admits && !rebinder->admits(object)) ||
        !rebinder->wants || !elf_may_import(object, rebinder->wants))
        return DONE;
    enum progress progress = find_slots(pass, rebinder, object);
    if (progress != DONE)
        return progress;
    bool is_protected = false;
    for (const struct slot *slot = pass->slots; slot < pass->slots + pass->slot_count; slot++) {
        if (is_protected || !address_range_holds(object->relro, (uintptr_t)slot->place, 1))
            continue;
        /* If not, the dynamic linker is about to protect it, or another tool wants it writable. */
        is_protected = !elf_is_writable(slot->place);
        if (!is_protected && !pass->is_settled)
            return LATER;
    }
    if (is_protected && !elf_protect_relro(object, PROT_READ | PROT_WRITE))
        return MISSED;
    bool misses_calls = rebinder->keeps_address && keep_addresses(pass, rebinder, object);
    misses_calls |= !replace_slots(pass, rebinder, object);
    if (is_protected)
        elf_protect_relro(object, PROT_READ);
    /* Libraries that are loaded but never used take addresses too, so theirs are no miss. */
    return misses_calls && object == pass->objects ? MISSED : DONE;
}

/* New objects join the end of the list, so they are among its last. */
static void apply(struct pass *pass, struct rebinder *rebinder, uint64_t loads)
{
    size_t count = pass->object_count, unfinished = 0;
    uint64_t added = loads - rebinder->loads_done;
    if (!count && rebinder->miss)
        rebinder->miss(NULL);
    /* A second look at the program would not find the calls that were redirected. */
    for (size_t i = added < count ? count - added : rebinder->is_program_done; i < count; i++) {
        enum progress progress = rebind_object(pass, rebinder, &pass->objects[i]);
        rebinder->is_program_done |= i == 0 && progress != LATER;
        if (progress == MISSED && rebinder->miss)
            rebinder->miss(&pass->objects[i]);
        if (progress == LATER && !unfinished)
            unfinished = count - i;
    }
    rebinder->loads_done = loads - unfinished;
}

/* The callback's lock keeps the objects in place, and keeps out other threads' updates. */
static int run_pass(struct dl_phdr_info *first, size_t size, void *argument)
{
    (void)size;
    struct pass *pass = argument;
    pass->is_settled = first->dlpi_adds == pass->settled_loads;
    pass->object_count = lookup_list_objects(&pass->objects);
    pass->own = lookup_owner(&rebinders);
    for (struct rebinder *each = rebinders; each; each = each->next)
        if (each->loads_done != first->dlpi_adds)
            apply(pass, each, first->dlpi_adds);
    return 1;
}

static int read_loads_if_behind(struct dl_phdr_info *first, size_t size, void *loads)
{
    (void)size;
    for (const struct rebinder *each = rebinders; each; each = each->next)
        if (each->loads_done != first->dlpi_adds)
            *(uint64_t *)loads = first->dlpi_adds;
    return 1;
}

static void with_objects_locked(int (*work)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    module_watch_begin();
    dl_iterate_phdr(work, argument);
    module_watch_end();
}

/* How many objects have ever been loaded, or 0 if there is nothing to do. */
static uint64_t count_loads_if_behind(void)
{
    uint64_t loads = 0;
    if (rebinders && !is_stopped)
        with_objects_locked(read_loads_if_behind, &loads);
    return loads;
}

void rebind_update(bool may_wait)
{
    uint64_t loads = count_loads_if_behind();
    if (!loads)
        return;
    struct pass pass;
    pass.questions.count = pass.questions.answered = pass.settled_loads = 0;
    for (unsigned passes = may_wait ? MOST_PASSES : 1; loads && passes; passes--) {
        /* dladdr() takes the lock that dlopen() holds from start to end. */
        if (may_wait && dladdr(&rebinders, &(Dl_info){0})) {
            pass.settled_loads = loads;
            lookup_answer(&pass.questions);
        }
        with_objects_locked(run_pass, &pass);
        loads = count_loads_if_behind();
    }
    if (loads)
        may_be_behind = true;
    for (const struct rebinder *each = rebinders; each; each = each->next)
        if (each->changed)
            each->changed();
}

void rebind_stop(void)
{
    is_stopped = true;
}

void rebind_add(struct rebinder *rebinder)
{
    rebinder->next = rebinders;
    while (!atomic_compare_exchange_weak(&rebinders, &rebinder->next, rebinder))
        continue;
    if (!rebinder->next)
        pthread_atfork(NULL, NULL, rebind_stop);
    rebind_update(true);
}

static void update(void *unused)
{
    (void)unused;
    rebind_update(true);
}

/*
 * Even counting waits for another thread's dl_iterate_phdr(), as dlsym() does not, and its callback
 * may be waiting for this thread: in Python, for the interpreter's lock. So it needs a cause. The
 * thread has a flag of its own, since another's update may have come before its dlopen() loaded.
 */
static void update_if_behind(void)
{
    struct guest_thread *thread = guest_thread();
    if (!(thread->has_called_dlopen || may_be_behind) || section_is_open())
        return;
    may_be_behind = false;
    thread->has_called_dlopen = false;
    if (count_loads_if_behind())
        section_run(update, NULL);
}

/* Both end with a jump: these functions search on behalf of the object that they return to. */
static struct thunk_result before_dlsym(struct thunk_call *call, const struct thunk *thunk)
{
    (void)call;
    update_if_behind();
    return thunk_jump(thunk);
}

static struct thunk_result before_dlopen(struct thunk_call *call, const struct thunk *thunk)
{
    const char *path = (const char *)call->registers[0];
    int flags = (int)call->registers[1];
    update_if_behind();
    if (path && !(flags & RTLD_NOLOAD)) {
        lookup_note_dlopen(path, flags);
        may_be_behind = true;
        guest_thread()->has_called_dlopen = true;
    }
    return thunk_jump(thunk);
}

static bool is_loading_function(const char *name)
{
    return name[0] == 'd' && name[1] == 'l' &&
           (!strcmp(name, "dlopen") || !strcmp(name, "dlsym") || !strcmp(name, "dlvsym"));
}

static void *replace_loading_function(const struct import *import)
{
    return thunk_get(
        &(struct thunk){.handler = strcmp(import->name, "dlopen") ? before_dlsym : before_dlopen,
                        .target = import->target});
}

void rebind_follow_loading(void)
{
    static struct rebinder loading = {.wants = is_loading_function,
                                      .replace = replace_loading_function};
    static atomic_flag is_added = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_added))
        rebind_add(&loading);
}
