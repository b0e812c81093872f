#include "pmpi/inside/nest.h"

#include <otf2/OTF2_Definitions.h>
#include <stdlib.h>

#include "pmpi/inside/counters.h"
#include "pmpi/inside/instrumented.h"
#include "pmpi/record/call.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/recorder.h"
#include "pmpi/record/settings.h"

enum { DEEPEST = 256, MOST_NAMES = 10000 };

struct frame {
    struct function_use *use; /* NULL for a region */
    uint64_t name;            /* a region's hash */
    uint64_t entered;         /* zero unless its ENTER is written and its LEAVE is not */
    bool has_returned;        /* a function that stays open until the regions that it began end */
};

struct nest {
    struct map uses;    /* a function's address to its function_use */
    struct map numbers; /* as `region_numbers`, without the lock */
    uint32_t depth;
    struct frame frames[DEEPEST];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map region_numbers;
static atomic_bool may_complain;

void nest_allow_complaint(void)
{
    may_complain = true;
}

static void complain(const char *name, const char *fault)
{
    if (may_complain && atomic_exchange(&may_complain, false))
        guest_say("region \"%.*s\" %s; further such faults are not named", MARK_LONGEST_NAME, name,
                  fault);
}

static uint64_t hash_name(const char *name)
{
    return hash_bytes(0, name, strnlen(name, MARK_LONGEST_NAME)) << 1;
}

/* `key` is the name's hash, plus one for a step. Names past the limit share one number. */
static uint64_t define_region(uint64_t key, const char *name)
{
    static bool has_others;
    pthread_mutex_lock(&lock);
    uint64_t number = map_get(&region_numbers, key);
    if (number == MAP_ABSENT && region_numbers.count < MOST_NAMES &&
        map_put(&region_numbers, key, region_numbers.count) == TRACE_OK) {
        number = region_numbers.count - 1;
        name = *name ? name : "(unnamed)";
        OTF2_RegionRole role = key & 1 ? OTF2_REGION_ROLE_LOOP : OTF2_REGION_ROLE_CODE;
        define_data(JOURNAL_REGION, FIELDS(number, key & 1, OTF2_PARADIGM_USER, role), name,
                    strnlen(name, MARK_LONGEST_NAME));
    } else if (number == MAP_ABSENT) {
        number = MOST_NAMES;
        if (!has_others)
            define_text(JOURNAL_REGION,
                        FIELDS(number, 0, OTF2_PARADIGM_USER, OTF2_REGION_ROLE_CODE),
                        "(other regions)");
        has_others = true;
    }
    pthread_mutex_unlock(&lock);
    return number;
}

static uint64_t find_region(struct nest *nest, uint64_t key, const char *name)
{
    uint64_t number = map_get(&nest->numbers, key);
    if (likely(number != MAP_ABSENT))
        return number;
    KEEP_ERRNO;
    number = define_region(key, name);
    if (number < MOST_NAMES)
        map_put(&nest->numbers, key, number);
    return number;
}

static bool is_recording(const struct thread *thread)
{
    unsigned modes = recorder.modes;
    /* Until MPI_Init there is no file, so a part of the first block must do. */
    return !(modes & (RECORDER_PAUSED | RECORDER_STOPPED)) &&
           !(modes & RECORDER_WAITING &&
             thread->calls.slot->block.size > thread->calls.capacity / 4);
}

static void prepare_record(struct thread *thread)
{
    call_close_polls(thread);
    if (unlikely(recorder.modes & RECORDER_DETAILED)) {
        counters_read(thread);
        counters_put(thread);
    }
}

static inline uint64_t enter(struct thread *thread, enum journal_kind kind, uint64_t field)
{
    prepare_record(thread);
    uint64_t now = clock_now();
    stream_put_at(&thread->calls, kind, now, FIELDS(field));
    thread->calls.depth++;
    return now;
}

static void leave(struct thread *thread, struct frame *frame)
{
    if (!frame->entered)
        return;
    prepare_record(thread);
    uint64_t now = clock_now();
    stream_leave(&thread->calls, now);
    if (frame->use)
        instrumented_count(frame->use, now - frame->entered);
    frame->entered = 0;
}

static void leave_returned(struct thread *thread, struct nest *nest)
{
    while (nest->depth && nest->frames[nest->depth - 1].has_returned)
        leave(thread, &nest->frames[--nest->depth]);
}

static void begin_region(struct thread *thread, struct nest *nest, const char *name, bool is_step)
{
    if (nest->depth == DEEPEST) {
        complain(name, "is not recorded, since 256 others are open: is one never ended?");
        return;
    }
    struct frame frame = {.name = hash_name(name)};
    if (is_recording(thread))
        frame.entered =
            enter(thread, JOURNAL_REGION_ENTER, find_region(nest, frame.name + is_step, name));
    nest->frames[nest->depth++] = frame;
}

/* The regions inside it end too. Functions inside it are left early, and kept for their returns. */
static void end_region(struct thread *thread, struct nest *nest, const char *name)
{
    struct frame *end = nest->frames + nest->depth, *after = end;
    for (uint64_t hash = hash_name(name);
         after > nest->frames && (after[-1].use || after[-1].name != hash);)
        after--;
    if (after == nest->frames) {
        complain(name, "was ended while it was not open, which is ignored");
        return;
    }
    struct frame *kept = after - 1;
    for (struct frame *frame = end; frame > kept;)
        leave(thread, --frame);
    for (; after < end; after++) {
        if (!after->use)
            complain(name, "was ended before a region inside it, which ends with it");
        else if (!after->has_returned)
            *kept++ = *after;
    }
    nest->depth = kept - nest->frames;
    leave_returned(thread, nest);
}

static struct function_use *find_use(struct nest *nest, const void *function)
{
    uint64_t known = map_get(&nest->uses, (uintptr_t)function);
    if (likely(known != MAP_ABSENT))
        return (struct function_use *)known;
    KEEP_ERRNO;
    if (map_reserve(&nest->uses, nest->uses.count + 1) != TRACE_OK)
        return NULL;
    struct function_use *use = instrumented_add_use(function);
    if (use)
        map_put(&nest->uses, (uintptr_t)function, (uintptr_t)use);
    return use;
}

static void begin_function(struct thread *thread, struct nest *nest, const void *function)
{
    struct function_use *use = find_use(nest, function);
    if (!use)
        return;
    bool is_recorded = is_recording(thread);
    if (use->is_filtered || use->is_throttled || thread->open_calls || nest->depth == DEEPEST) {
        use->open_unrecorded++;
        if (is_recorded && !use->is_filtered)
            __atomic_store_n(&use->unrecorded, use->unrecorded + 1, __ATOMIC_RELAXED);
        return;
    }
    nest->frames[nest->depth++] = (struct frame){
        .use = use,
        .entered = is_recorded ? enter(thread, JOURNAL_FUNCTION_ENTER, (uintptr_t)function) : 0};
}

/* Functions that it called and that are still open were left by longjmp or an exception. */
static void end_function(struct thread *thread, struct nest *nest, const void *function)
{
    uint64_t known = map_get(&nest->uses, (uintptr_t)function);
    if (known == MAP_ABSENT)
        return;
    struct function_use *use = (struct function_use *)known;
    if (use->open_unrecorded) {
        use->open_unrecorded--;
        return;
    }
    struct frame *end = nest->frames + nest->depth, *after = end;
    while (after > nest->frames && (after[-1].use != use || after[-1].has_returned))
        after--;
    if (after == nest->frames || thread->open_calls)
        return;
    for (struct frame *frame = after - 1; frame < end; frame++)
        frame->has_returned = frame->use != NULL;
    leave_returned(thread, nest);
}

void nest_mark(enum mark_kind kind, const void *subject)
{
    if (recorder.modes & RECORDER_OFF)
        return;
    struct thread *thread = thread_current();
    if (unlikely(!thread || !thread->nest)) {
        KEEP_ERRNO;
        thread = thread_adopt();
        if (!thread || (!thread->nest && !(thread->nest = calloc(1, sizeof *thread->nest))))
            return;
    }
    if (kind == MARK_FUNCTION)
        begin_function(thread, thread->nest, subject);
    else if (kind == MARK_FUNCTION_END)
        end_function(thread, thread->nest, subject);
    else if (thread->open_calls) /* in a callback, whose regions could cross the call's end */
        return;
    else if (kind == MARK_REGION_END)
        end_region(thread, thread->nest, subject);
    else
        begin_region(thread, thread->nest, subject, kind == MARK_STEP);
}

void nest_end_thread(struct thread *thread)
{
    struct nest *nest = thread->nest;
    if (!nest)
        return;
    nest->depth = 0;
    for (size_t i = 0; i < nest->uses.capacity; i++)
        if (nest->uses.cells[i].value != MAP_ABSENT)
            ((struct function_use *)nest->uses.cells[i].value)->open_unrecorded = 0;
}
