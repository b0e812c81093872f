#include "pmpi/sources/io/file_open.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/safe_read.h"
#include "pmpi/record/definitions.h"

void file_open_look_up(struct file_call *call, int descriptor, const char *path, uint64_t key,
                       unsigned epoch)
{
    struct opened_name found = {0};
    if (!call->outcome.ended)
        call->outcome.ended = clock_now();
    call->outcome.is_irregular = true;
    if (recorder.modes & RECORDER_OFF)
        return;
    if (descriptor < 0) {
        found.file = descriptors_failed_open(call->interface);
    } else if (descriptor_look_up_opened(descriptor, call->interface, key ? path : NULL, &found)) {
        found.key = key;
        found.epoch = epoch;
        call->own->opened[key % OPENED_NAMES] = found;
    }
    file_open_describe(call, descriptor < 0 ? FILE_NOT_YET_KNOWN : descriptor, &found);
}

void file_open_add_late(struct file_function *function, struct call_origin origin, int descriptor,
                        enum journal_interface interface, uint64_t began)
{
    uint64_t ended = clock_now();
    struct file_call *call =
        file_call_begin_slowly(function, origin, descriptor, interface, FILE_CALL_PLAIN);
    if (!call)
        return;
    call->began = began;
    call->outcome.ended = ended;
    call->outcome.is_late = true;
    file_open_look_up(call, descriptor, NULL, 0, 0);
    file_call_end_slowly(call);
}

struct thunk_result file_open_by_thunk(const struct thunk_call *arguments,
                                       const struct thunk *thunk, struct file_opening *opening)
{
    opening->target = thunk->target;
    memcpy(opening->arguments, arguments->registers, sizeof opening->arguments);
    return (struct thunk_result){.value =
                                     file_open(function_of_thunk(thunk), file_origin(arguments),
                                               interface_of_thunk(thunk), opening)};
}

struct opening {
    const struct file_thread *thread;
    uintptr_t path;
    unsigned number;
};

/* It has no path unless just one thread is in an open. */
static struct opening find_opening(void)
{
    struct opening found = {0};
    for (struct thread *thread = thread_first(); thread; thread = thread->next) {
        const struct file_thread *own = file_thread_of(thread);
        uintptr_t path = own ? __atomic_load_n(&own->opening, __ATOMIC_ACQUIRE) : 0;
        if (path && found.path)
            return (struct opening){0};
        if (path)
            found = (struct opening){own, path, __atomic_load_n(&own->opens, __ATOMIC_RELAXED)};
    }
    return found;
}

/* The open may return meanwhile, and the program free its path. */
static void define_opening(uintptr_t address)
{
    enum { LONGEST_PATH = 1024 };
    static struct safe_reader reader;
    char path[LONGEST_PATH + 1] = "";
    safe_reader_reset(&reader, syscall(SYS_gettid), LONGEST_PATH);
    for (size_t i = 0; i < LONGEST_PATH && safe_read(&reader, address + i, &path[i], 1) && path[i];)
        i++;
    define_property(false, PROPERTY_OPENING, "%s", path);
}

/* Only an open that spans two heartbeats is noted, so frequent ones add nothing to the journal. */
void file_open_note_hanging(void)
{
    static struct opening last;
    static bool is_noted;
    struct opening now = find_opening();
    bool lasts = now.path && now.thread == last.thread && now.number == last.number;
    if (lasts && !is_noted)
        define_opening(now.path);
    else if (!lasts && is_noted)
        define_property(false, PROPERTY_OPENING, "%s", "");
    is_noted = lasts;
    last = now;
}
