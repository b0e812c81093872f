#include "pmpi/sources/io/fortran_units.h"

#include "pmpi/guest/guest.h"
#include "pmpi/guest/section.h"

enum { MOST_RUNTIMES = 8, MOST_FAILED_CHECKS = 100 };

static struct fortran_runtime runtimes[MOST_RUNTIMES];
static atomic_uint runtime_count;

struct fortran_runtime *fortran_runtime_of(const void *function)
{
    for (unsigned i = runtime_count; i-- > 0;)
        if (address_range_holds(runtimes[i].range, (uintptr_t)function, 1))
            return &runtimes[i];
    return NULL;
}

/* Python's packages bring copies with names such as libgfortran-040039e1.so.5.0.0. */
bool fortran_runtime_add(const struct elf_object *object)
{
    const char *name = basename(object->path);
    if (strncmp(name, "libgfortran", strlen("libgfortran")) != 0 || !strstr(name, ".so.5"))
        return false;
    const struct fortran_runtime *known = fortran_runtime_of((const void *)object->range.start);
    if (known && known->range.start == object->range.start && known->range.end == object->range.end)
        return true;
    if (runtime_count == MOST_RUNTIMES)
        return false;
    runtimes[runtime_count].range = object->range;
    runtimes[runtime_count].has_asynchronous_units =
        elf_find_function(object, "_gfortran_st_wait_async") != NULL;
    runtime_count++;
    return true;
}

/* A stream knows its file's device and inode. Newer ones have the buffer's size before that. */
static bool check_stream(struct fortran_runtime *runtime, const struct fortran_stream *place)
{
    struct fortran_stream stream;
    if (!safe_read_once(place, &stream, sizeof stream) ||
        !address_range_holds(runtime->range, (uintptr_t)stream.functions, 1))
        return false;
    for (size_t offset = sizeof stream + sizeof(size_t); offset >= sizeof stream;
         offset -= sizeof(size_t)) {
        struct fortran_stream_tail tail;
        struct guest_file file;
        if (safe_read_once((const char *)place + offset, &tail, sizeof tail) &&
            guest_file_identify(tail.descriptor, &file) && file.device == tail.device &&
            file.inode == tail.inode) {
            runtime->tail_offset = offset;
            return true;
        }
    }
    return false;
}

static bool check_text_buffer(const struct fortran_text_buffer *const *place)
{
    const void *address;
    struct fortran_text_buffer buffer;
    char last;
    return safe_read_once(place, &address, sizeof address) &&
           safe_read_once(address, &buffer, sizeof buffer) && buffer.position <= buffer.filled &&
           buffer.filled <= buffer.size && buffer.size && buffer.size <= INT32_MAX &&
           safe_read_once(buffer.text + buffer.size - 1, &last, 1);
}

struct unit_check {
    struct fortran_runtime *runtime;
    const struct fortran_unit *unit;
    int32_t number;
    bool is_formatted;
    enum fortran_unit_state state;
};

static void check_unit(void *argument)
{
    struct unit_check *check = argument;
    struct fortran_runtime *runtime = check->runtime;
    struct fortran_unit unit;
    bool is_unit = safe_read_once(check->unit, &unit, sizeof unit) && unit.number == check->number;
    if (is_unit && !unit.stream) {
        check->state = FORTRAN_UNIT_NOT_OPEN;
    } else if (is_unit && check_stream(runtime, unit.stream) && (unsigned)unit.is_writing <= 1 &&
               (!check->is_formatted ||
                check_text_buffer(fortran_text_buffer_place(runtime, check->unit)))) {
        runtime->is_checked[check->is_formatted] = true;
        check->state = FORTRAN_UNIT_READABLE;
        return;
    } else {
        runtime->last_failed = check->unit;
    }
    runtime->failed_checks++;
}

/* One unit may fail for a reason of its own, as when the program has redirected its descriptor. */
enum fortran_unit_state fortran_unit_check(struct fortran_runtime *runtime,
                                           const struct fortran_unit *unit, int32_t number,
                                           bool is_formatted)
{
    struct unit_check check = {runtime, unit, number, is_formatted, FORTRAN_UNIT_UNREADABLE};
    if (unit != runtime->last_failed && runtime->failed_checks < MOST_FAILED_CHECKS)
        section_run(check_unit, &check);
    return check.state;
}
