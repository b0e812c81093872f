#include "pmpi/record/path_walk.h"

#include "pmpi/guest/thunk.h"

enum { PAGE = 4096, START_FRAMES = 2 };

/* NULL outside the code of the loaded objects. */
static struct walked_module *find_module(struct path_walk *walk, uintptr_t address)
{
    for (size_t i = 0; i < walk->modules_met && i < WALK_MOST_MODULES; i++)
        if (address_range_holds(walk->modules[i].code.range, address, 1))
            return &walk->modules[i];
    struct module_code code;
    if (!modules_find_code(address, &code))
        return NULL;
    struct walked_module *module = &walk->modules[walk->modules_met++ % WALK_MOST_MODULES];
    *module = (struct walked_module){code, false};
    return module;
}

/* An object with a frame on this stack cannot be unloaded, so its table is read directly. */
static bool find_table(void *context, uintptr_t address, uintptr_t *table)
{
    struct path_walk *walk = context;
    const struct walked_module *module = find_module(walk, address);
    if (!module)
        return false;
    walk->unwinder.tables.trusted = module->code.table_segment;
    *table = module->code.table;
    return true;
}

uint64_t walk_define_module(struct path_walk *walk, uintptr_t address)
{
    struct walked_module *module = find_module(walk, address - 1);
    if (!module)
        return 0;
    if (!module->is_defined)
        modules_classify(address - 1);
    module->is_defined = true;
    return module->code.identity;
}

void walk_forget_code(struct path_walk *walk)
{
    if (walk->modules_met)
        unwinder_forget_rules(&walk->unwinder);
    walk->modules_met = 0;
}

static enum module_kind kind_at(struct path_walk *walk, uintptr_t address)
{
    const struct walked_module *module = find_module(walk, address - 1);
    return module ? module->code.kind : MODULE_USER;
}

static bool is_passed_through(struct path_walk *walk, uintptr_t address)
{
    enum module_kind kind = kind_at(walk, address);
    return kind == MODULE_BINDING || kind == MODULE_TOOL;
}

/* Leaves the tracer's own frames. The key of the call stands for their words. */
static bool reach_caller(struct path_walk *walk, const struct walk_request *request,
                         struct unwind_frame *frame)
{
    struct unwinder *unwinder = &walk->unwinder;
    uintptr_t top = request->origin.stack_pointer;
    walk->is_on_own_stack = address_range_holds(request->stack, top, 1);
    unwinder->find_table = find_table;
    unwinder->context = walk;
    safe_reader_reset(&unwinder->stack, request->thread, SAFE_READ_CACHE_SIZE / 4);
    safe_reader_reset(&unwinder->tables, request->thread, SAFE_READ_CACHE_SIZE / 8);
    unwinder->stack.trusted = (struct address_range){
        request->start.stack, walk->is_on_own_stack ? request->stack.end : (top | (PAGE - 1)) + 1};
    unwind_start(unwinder, &request->start, frame);
    while (frame->registers[REGISTER_STACK] < top)
        if (!unwind_step(unwinder, frame))
            return false;
    return frame->address == request->origin.return_address;
}

/*
 * A step that ends the walk may have read past the end of a coroutine's stack, where memory can be
 * unmapped at any time. Such words are not kept.
 */
static bool step(struct path_walk *walk, struct unwind_frame *frame)
{
    uintptr_t last_page = (frame->registers[REGISTER_STACK] - 1) / PAGE;
    walk->has_signal_frame |= frame->rule && frame->rule->is_signal_frame;
    bool goes_on = unwind_step(&walk->unwinder, frame);
    for (const struct stack_word *word = frame->words; word < frame->words + frame->word_count;
         word++)
        if (goes_on || word->slot / PAGE == last_page ||
            address_range_holds(walk->unwinder.stack.trusted, word->slot, sizeof word->value))
            walk->words[walk->word_count++] = *word;
    return goes_on;
}

/* The tracer's frames that lead to thunk_invoke() are those of a runtime's wrapper instead. */
static bool has_wrapper_of_call(struct path_walk *walk)
{
    bool is_in_thunk = false;
    for (size_t i = 0; i < walk->count; i++) {
        bool is_own = kind_at(walk, walk->addresses[i]) == MODULE_TRACER;
        is_in_thunk = is_own && (is_in_thunk || thunk_is_caller(walk->addresses[i]));
        if (is_own && !is_in_thunk)
            return true;
    }
    return false;
}

void walk_path(struct path_walk *walk, const struct walk_request *request)
{
    struct unwind_frame frame;
    bool goes_on = reach_caller(walk, request, &frame);
    walk->addresses[0] = request->origin.return_address;
    walk->word_count = 0;
    walk->has_signal_frame = false;
    for (int passed = 0;
         goes_on && passed < WALK_MOST_PASSED && is_passed_through(walk, frame.address); passed++)
        if ((goes_on = step(walk, &frame)))
            walk->addresses[0] = frame.address;
    if (*request->body && walk->addresses[0] == (uintptr_t)thunk_invoke_return) {
        walk->addresses[0] = *request->body;
        walk->words[walk->word_count++] =
            (struct stack_word){(uintptr_t)request->body, *request->body};
    }
    walk->word_ends[0] = walk->word_count;
    size_t count = 1;
    for (walk->count = 1; goes_on && count < request->most_frames && step(walk, &frame);) {
        walk->addresses[count] = frame.address;
        walk->word_ends[count++] = walk->word_count;
        walk->count = frame.rule->is_start_up ? walk->count : count;
    }
    walk->is_outermost = walk->is_on_own_stack && count > walk->count && frame.rule &&
                         frame.rule->places[CFI_RETURN].how == CFI_LOST &&
                         !has_wrapper_of_call(walk);
    if (count == walk->count)
        return;
    /* A thread's outermost frames never change: the first that is left out tells the end. */
    if (count - walk->count <= START_FRAMES + 1)
        walk->word_count = walk->word_ends[walk->count];
}
