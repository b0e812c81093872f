#include "pmpi/record/paths.h"

#include "pmpi/record/definitions.h"
#include "pmpi/record/path_numbers.h"
#include "pmpi/record/path_walk.h"
#include "pmpi/record/settings.h"

/*
 * A walk over a tree has a new path for each call. So once a return address has recurred in that
 * many paths, its recursion is cut out. Addresses share counters only once few are free.
 */
enum { MOST_RECURSIVE = 4096, RECURSION_COUNTERS = 1024, RECURSION_PROBES = 8 };

/* A thread's. */
struct path_learner {
    struct path_walk walk;
    size_t count;
    uintptr_t addresses[UNWIND_DEEPEST]; /* the walk's, as they are recorded */
    struct path_frame frames[UNWIND_DEEPEST];
    unsigned cut_addresses; /* these two as they were when the cache was last emptied */
    uint64_t removed_modules;
};

struct script_reader paths_script_reader;
static struct recursion_counter {
    _Atomic uintptr_t address; /* 0 while it is free */
    atomic_uint paths;
} recursion_counters[RECURSION_COUNTERS];
static atomic_uint cut_addresses;

struct path_request {
    struct thread *thread;
    uint64_t function;
    struct walk_request walk;
    struct known_path *found;
};

static atomic_uint *recursive_paths_of(uintptr_t address, bool takes_free)
{
    uint64_t hash = hash_combine(0, address);
    for (unsigned probe = 1;; probe++) {
        struct recursion_counter *counter =
            &recursion_counters[(hash + probe) % RECURSION_COUNTERS];
        uintptr_t owner = counter->address;
        if (!owner && takes_free)
            atomic_compare_exchange_strong(&counter->address, &owner, address);
        if (!owner || owner == address || probe == RECURSION_PROBES)
            return &counter->paths;
    }
}

/* The outermost frame that has the same address as frame `at`. */
static size_t last_recurrence(const uintptr_t *addresses, size_t count, size_t at)
{
    size_t last = count - 1;
    while (addresses[last] != addresses[at])
        last--;
    return last;
}

/* A cut goes on from its address's outermost frame, which leaves only calls that did happen. */
static size_t end_of_cut(const uintptr_t *addresses, size_t count, size_t at)
{
    return *recursive_paths_of(addresses[at], false) >= MOST_RECURSIVE
               ? last_recurrence(addresses, count, at)
               : at;
}

/* Returns the new count. */
static size_t cut_recursion(uintptr_t *addresses, size_t count)
{
    size_t kept = 0;
    for (size_t at = 0; at < count; at++) {
        at = end_of_cut(addresses, count, at);
        addresses[kept++] = addresses[at];
    }
    return kept;
}

/*
 * Drops the words of the frames that cut_recursion() does. Nothing then proves that the stack
 * beyond is still there, so on a coroutine's, which can be unmapped, the path ends instead.
 */
static void drop_recursive_words(struct path_walk *walk)
{
    size_t kept = 0, first = 0;
    for (size_t at = 0; at <= walk->count; at++) {
        size_t end = at < walk->count ? walk->word_ends[at] : walk->word_count;
        memmove(walk->words + kept, walk->words + first, (end - first) * sizeof *walk->words);
        kept += end - first;
        if (at == walk->count)
            break;
        size_t last = end_of_cut(walk->addresses, walk->count, at);
        if (last != at && !walk->is_on_own_stack) {
            walk->count = at + 1;
            break;
        }
        at = last;
        first = walk->word_ends[last];
    }
    walk->word_count = kept;
}

static void count_recursion(const uintptr_t *addresses, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        /* Once for each address: at the last of its frames but one. */
        size_t last = last_recurrence(addresses, count, at);
        if (last != at && last_recurrence(addresses, last, at) == at &&
            ++*recursive_paths_of(addresses[at], true) == MOST_RECURSIVE && cut_addresses++ == 0)
            define_property(
                true, PROPERTY_NOTE "::recursion",
                "a recursion made more than %d call paths, so it is cut out of later ones",
                MOST_RECURSIVE);
    }
}

static void note_too_many(void)
{
    static atomic_bool has_noted;
    if (!atomic_exchange(&has_noted, true))
        define_property(true, PROPERTY_NOTE "::paths",
                        "the call paths have more than %d frames in all, so later ones keep only "
                        "the direct caller",
                        PATH_MOST_NUMBERS);
}

static struct call_path define_path(struct path_learner *learner)
{
    if (learner->cut_addresses)
        learner->count = cut_recursion(learner->addresses, learner->count);
    for (size_t i = 0; i < learner->count; i++) {
        uintptr_t address = learner->addresses[i];
        learner->frames[i] = (struct path_frame){
            address,
            address & JOURNAL_SCRIPT_FRAME ? 0 : walk_define_module(&learner->walk, address)};
    }
    bool is_new = false;
    uint32_t callers = path_number(learner->frames + 1, learner->count - 1, &is_new);
    if (is_new && !callers)
        note_too_many();
    if (is_new)
        count_recursion(learner->addresses, learner->count);
    return (struct call_path){learner->addresses[0], callers, learner->walk.is_outermost};
}

/* One native path serves many lines of a script. */
static uint64_t key_of_script(const struct known_path *native)
{
    return path_key((uintptr_t)native, paths_script_reader.position());
}

static void forget(void *argument)
{
    struct thread *thread = argument;
    path_cache_clear(&thread->paths);
    if (thread->path_learner)
        walk_forget_code(&thread->path_learner->walk);
}

/* NULL without memory. */
static struct path_learner *learner_of(struct thread *thread)
{
    if (!thread->path_learner)
        thread->path_learner = guest_map(sizeof *thread->path_learner);
    return thread->path_learner;
}

static bool prepare(struct thread *thread)
{
    /* A program that has changed its handling of SIGBUS usually goes on along a new path. */
    live_check_protection(&thread->calls.live);
    struct path_learner *learner = learner_of(thread);
    if (!learner)
        return false;
    /* A library's last destructors can call MPI after its unloading was noticed. */
    uint64_t removed_modules = modules_count_removals();
    if (learner->removed_modules != removed_modules)
        forget(thread);
    learner->removed_modules = removed_modules;
    unsigned cut = cut_addresses;
    if (learner->cut_addresses != cut)
        path_cache_clear(&thread->paths);
    learner->cut_addresses = cut;
    return path_cache_make_room(&thread->paths);
}

static void learn(void *argument)
{
    struct path_request *request = argument;
    if (!prepare(request->thread))
        return;
    struct path_cache *cache = &request->thread->paths;
    struct path_learner *learner = request->thread->path_learner;
    struct path_walk *walk = &learner->walk;
    walk_path(walk, &request->walk);
    if (learner->cut_addresses)
        drop_recursive_words(walk);
    learner->count = walk->count;
    memcpy(learner->addresses, walk->addresses, walk->count * sizeof *walk->addresses);
    bool has_script =
        settings.callers > 1 && paths_script_reader.has_frames(walk->addresses, walk->count);
    if (has_script)
        learner->count =
            paths_script_reader.splice(learner->addresses, walk->count, settings.callers);
    struct call_path path = define_path(learner);
    uint64_t key = path_key_of_call(request->function, request->walk.origin);
    struct known_path *known = path_cache_find(cache, key);
    if (!known)
        known = path_cache_add(cache, key, walk->words, walk->word_count);
    if (has_script && !known->path.site)
        known = path_cache_add(cache, key_of_script(known), NULL, 0);
    known->path = path;
    request->found = known;
}

static OUT_OF_LINE struct known_path *find_new(struct thread *thread, uint64_t function,
                                               struct call_origin origin)
{
    struct path_request request = {
        thread,
        function,
        {{0}, origin, thread->stack, thread->id, settings.callers, &thread->body},
        NULL};
    unwind_registers_here(&request.walk.start);
    section_run(learn, &request);
    if (request.found)
        return request.found;
    thread->direct_path = (struct known_path){.path.site = origin.return_address};
    return &thread->direct_path;
}

struct known_path *paths_find(struct thread *thread, uint64_t function, struct call_origin origin)
{
    struct known_path *known = path_cache_find(&thread->paths, path_key_of_call(function, origin));
    if (known && !known->path.site)
        known = path_cache_get(&thread->paths, key_of_script(known));
    return likely(known) ? known : find_new(thread, function, origin);
}

static void walk_only(void *argument)
{
    struct path_request *request = argument;
    struct path_learner *learner = learner_of(request->thread);
    if (!learner)
        return;
    if (learner->removed_modules != modules_count_removals())
        walk_forget_code(&learner->walk);
    walk_path(&learner->walk, &request->walk);
}

bool paths_lead_through_handler(struct thread *thread, struct call_origin origin)
{
    struct path_request request = {
        .thread = thread,
        .walk = {{0}, origin, thread->stack, thread->id, UNWIND_DEEPEST, &thread->body}};
    unwind_registers_here(&request.walk.start);
    section_run(walk_only, &request);
    return !thread->path_learner || thread->path_learner->walk.has_signal_frame;
}

void paths_forget(struct thread *thread)
{
    section_run(forget, thread);
}

void paths_release(void)
{
    if (thread_current())
        path_cache_clear(&thread_current()->paths);
    path_numbers_release();
}
