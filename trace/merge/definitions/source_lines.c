#include "trace/merge/definitions/source_lines.h"

#include <string.h>

#include "trace/base/files.h"
#include "trace/base/order.h"

enum { FRAME_NUMBERS = sizeof(struct symbol_frame) / sizeof(uint32_t), ROUTE_SHIFT = 56 };

static int compare_addresses(const void *left, const void *right)
{
    const struct resolved_address *a = left, *b = right;
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->offset, b->offset);
}

static struct resolved_address *find_address(const struct source_lines *lines, uint64_t module,
                                             uint64_t offset)
{
    uint64_t index = map_get(&lines->list.indexes, hash_combine(module, offset));
    return index == MAP_ABSENT ? NULL : &lines->list.items[index];
}

const struct resolved_address *source_lines_find(const struct source_lines *lines,
                                                 const struct unified_def *entry)
{
    return find_address(lines, entry->fields[0], entry->fields[1]);
}

static uint64_t offset_of_route(uint64_t offset, uint32_t number)
{
    return offset + ((uint64_t)(number + 1) << ROUTE_SHIFT);
}

static const struct resolved_address *find_route(const struct source_lines *lines, uint64_t module,
                                                 uint64_t offset, uint32_t number)
{
    uint64_t shared = map_get(&lines->shared_routes, hash_combine(module, offset));
    return number < MOST_ROUTES
               ? find_address(lines, module,
                              offset_of_route(shared == MAP_ABSENT ? offset : shared, number))
               : NULL;
}

const struct resolved_address *source_lines_find_route(const struct source_lines *lines,
                                                       const struct unified_def *site,
                                                       uint32_t number)
{
    return find_route(lines, site->fields[0], site->fields[1], number);
}

static bool is_partly_read(const struct resolved_address *address)
{
    return address && address->state == SYMBOL_FILE_PARTLY_READ;
}

/* Adds an address whose frames are those from `address.first_frame` on. */
static trace_status add_address(struct source_lines *lines, struct resolved_address address)
{
    if (lines->frames.count == address.first_frame)
        TRACE_TRY(array_push(&lines->frames, SYMBOL_UNKNOWN_FRAME));
    address.frames = lines->frames.count - address.first_frame;
    uint64_t key = hash_combine(address.module, address.offset);
    struct resolved_address *kept;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an empty list has no key to find */
    TRY_KEYED_ITEM(kept, &lines->list, key, address);
    if (is_partly_read(kept))
        *kept = address;
    return TRACE_OK;
}

static trace_status add_frames(struct source_lines *lines, struct resolved_address address,
                               const struct symbol_frame *frames, size_t count)
{
    address.first_frame = lines->frames.count;
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(array_push(&lines->frames, frames[i]));
    return add_address(lines, address);
}

struct module_lines {
    struct source_lines *lines;
    uint64_t module;
};

static trace_status add_route(void *context, const struct symbol_route *route)
{
    const struct module_lines *target = context;
    if (route->same_as)
        return map_put(&target->lines->shared_routes, hash_combine(target->module, route->address),
                       route->same_as);
    struct resolved_address address = {.module = target->module,
                                       .offset = offset_of_route(route->address, route->number),
                                       .end = route->end};
    return add_frames(target->lines, address, route->frames, route->count);
}

/* The addresses are of one module, and in order. */
static trace_status resolve_module(struct source_lines *lines, const struct unified_defs *unified,
                                   const struct resolved_address *wanted, size_t count)
{
    struct symbol *symbols;
    TRACE_TRY(allocate_items(symbols, count));
    for (size_t i = 0; i < count; i++)
        symbols[i].address = wanted[i].offset;
    struct resolved_address address = {.module = wanted->module, .state = SYMBOL_FILE_MISSING};
    trace_status status = TRACE_OK;
    uint32_t index = unified_find(unified, address.module, UNIFIED_MODULE);
    bool may_open = !lines->is_from_pack;
    for (size_t i = 0; i < count; i++)
        may_open |= is_partly_read(find_address(lines, address.module, wanted[i].offset));
    if (index != UNIFIED_NONE && may_open) {
        const struct unified_def *module = unified_at(unified, index);
        struct symbol_query query = {.path = module->data + module->fields[0],
                                     .build_id = (const uint8_t *)module->data,
                                     .build_id_size = module->fields[0],
                                     .symbols = symbols,
                                     .count = count,
                                     .texts = &lines->texts,
                                     .room = &lines->room,
                                     .effort = lines->effort,
                                     .saves_memory = lines->is_in_job,
                                     .add_route = add_route,
                                     .context = &(struct module_lines){lines, address.module}};
        status = symbols_resolve(&query, &address.state);
        lines->missing_modules += address.state != SYMBOL_FILE_FOUND;
    }
    for (size_t i = 0; i < count; i++) {
        address.offset = wanted[i].offset;
        struct resolved_address *packed = find_address(lines, address.module, address.offset);
        if (packed && address.state != SYMBOL_FILE_FOUND)
            packed->state = address.state;
        else if (status == TRACE_OK)
            status = add_frames(lines, address, symbols[i].frames.items, symbols[i].frames.count);
        array_free(&symbols[i].frames);
    }
    free(symbols);
    return status;
}

static bool is_named(const struct source_lines *lines, uint32_t text, const char *name)
{
    return text != SYMBOL_NO_TEXT && strcmp(pool_text(&lines->texts, text), name) == 0;
}

/* The debug information may also have put the call into some function that is inlined nearby. */
static trace_status move_to_directive(struct source_lines *lines, struct resolved_address *address,
                                      const struct unified_def *directive)
{
    size_t length = strlen(directive->data);
    const char *function = directive->data + length + (length < directive->size);
    struct symbol_frame *frames = &lines->frames.items[address->first_frame];
    uint32_t count = address->frames;
    while (count && !is_named(lines, frames[count - 1].name, function) &&
           !is_named(lines, frames[count - 1].linkage_name, function))
        count--;
    address->frames = count ? count : address->frames;
    struct symbol_frame *frame = &frames[address->frames - 1];
    frame->line = directive->fields[2];
    return pool_intern(&lines->texts, directive->data, length, &frame->file);
}

/* A call that the compiler has made of several directives gets the line of none. */
static trace_status apply_directives(struct source_lines *lines, const struct unified_defs *unified)
{
    const uint32_t several = UNIFIED_NONE;
    struct map directives = {0}; /* an index in `lines`, to that of its directive in `unified` */
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < unified->origins.count && status == TRACE_OK; i++) {
        const struct unified_def *entry = unified_at(unified, i);
        const struct resolved_address *address =
            entry->kind == UNIFIED_DIRECTIVE ? source_lines_find(lines, entry) : NULL;
        if (address) {
            uint64_t index = address - lines->list.items;
            status = map_put(&directives, index,
                             map_get(&directives, index) == MAP_ABSENT ? i : several);
        }
    }
    for (size_t i = 0; directives.count && i < lines->list.count && status == TRACE_OK; i++) {
        uint64_t index = map_get(&directives, i);
        if (index < several)
            status = move_to_directive(lines, &lines->list.items[i], unified_at(unified, index));
    }
    map_free(&directives);
    return status;
}

trace_status source_lines_resolve(struct source_lines *lines, const struct unified_defs *unified,
                                  const struct budget *budget)
{
    ARRAY(struct resolved_address) wanted = {0};
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < unified->origins.count && status == TRACE_OK; i++) {
        const struct unified_def *entry = unified_at(unified, i);
        bool has_address = entry->kind == UNIFIED_FUNCTION || entry->kind == UNIFIED_CONSTRUCT ||
                           (entry->kind == UNIFIED_SITE && site_kind(entry) != MODULE_KIND_SCRIPT);
        const struct resolved_address *known = source_lines_find(lines, entry);
        if (has_address && (!known || is_partly_read(known)))
            status = array_push(&wanted, (struct resolved_address){.module = entry->fields[0],
                                                                   .offset = entry->fields[1]});
    }
    array_sort(&wanted, compare_addresses);
    size_t distinct = 0;
    for (size_t i = 0; i < wanted.count; i++)
        if (i == 0 || compare_addresses(&wanted.items[i], &wanted.items[distinct - 1]) != 0)
            wanted.items[distinct++] = wanted.items[i];
    lines->room = (struct symbol_room){.left = budget_room_for_frames(budget, unified, distinct)};
    for (size_t first = 0, end = 0; first < distinct && status == TRACE_OK; first = end) {
        while (end < distinct && wanted.items[end].module == wanted.items[first].module)
            end++;
        status = resolve_module(lines, unified, &wanted.items[first], end - first);
    }
    array_free(&wanted);
    TRACE_TRY(status);
    return apply_directives(lines, unified);
}

static trace_status save_address(const struct source_lines *lines,
                                 const struct resolved_address *address, uint64_t offset,
                                 byte_array *bytes)
{
    const uint64_t head[] = {address->module, offset, address->state, address->frames};
    for (size_t field = 0; field < COUNT_OF(head); field++)
        TRACE_TRY(varint_append(bytes, head[field]));
    const uint32_t *numbers = (const uint32_t *)&lines->frames.items[address->first_frame];
    for (size_t field = 0; field < (size_t)address->frames * FRAME_NUMBERS; field++)
        TRACE_TRY(varint_append(bytes, (uint32_t)(numbers[field] + 1)));
    return TRACE_OK;
}

trace_status source_lines_save(const struct source_lines *lines, byte_array *bytes)
{
    TRACE_TRY(varint_append(bytes, lines->texts.list.count));
    for (size_t i = 0; i < lines->texts.list.count; i++) {
        const struct pool_item *text = &lines->texts.list.items[i];
        TRACE_TRY(bytes_append(bytes, text->data, text->size + 1));
    }
    for (size_t i = 0; i < lines->list.count; i++) {
        const struct resolved_address *address = &lines->list.items[i], *route;
        uint64_t module = address->module, offset = address->offset;
        TRACE_TRY(save_address(lines, address, offset, bytes));
        if (map_get(&lines->shared_routes, hash_combine(module, offset)) != MAP_ABSENT)
            for (uint32_t number = 0; (route = find_route(lines, module, offset, number)); number++)
                TRACE_TRY(save_address(lines, route, offset_of_route(offset, number), bytes));
    }
    return TRACE_OK;
}

static trace_status damaged(void)
{
    return trace_fail("the table of source lines is damaged");
}

static trace_status load_frame(struct source_lines *lines, struct span *bytes)
{
    uint64_t numbers[FRAME_NUMBERS];
    for (size_t i = 0; i < FRAME_NUMBERS; i++) {
        bool is_line = i == 3 || i == 5;
        if (!varint_read(bytes, &numbers[i]) || (!is_line && numbers[i] > lines->texts.list.count))
            return damaged();
        numbers[i]--;
    }
    return array_push(&lines->frames, (struct symbol_frame){numbers[0], numbers[1], numbers[2],
                                                            numbers[3], numbers[4], numbers[5]});
}

static trace_status parse_lines(struct source_lines *lines, struct span bytes)
{
    uint64_t texts, state, frames;
    lines->is_from_pack = true;
    if (!varint_read(&bytes, &texts))
        return damaged();
    for (uint32_t number; texts > 0; texts--) {
        const uint8_t *end = memchr(bytes.at, 0, bytes.end - bytes.at);
        if (!end)
            return damaged();
        TRACE_TRY(pool_intern(&lines->texts, bytes.at, end - bytes.at, &number));
        bytes.at = end + 1;
    }
    while (bytes.at < bytes.end) {
        struct resolved_address address = {.first_frame = lines->frames.count};
        if (!varint_read(&bytes, &address.module) || !varint_read(&bytes, &address.offset) ||
            !varint_read(&bytes, &state) || !varint_read(&bytes, &frames) ||
            state > SYMBOL_FILE_PARTLY_READ)
            return damaged();
        address.state = state;
        while (frames--)
            TRACE_TRY(load_frame(lines, &bytes));
        TRACE_TRY(add_address(lines, address));
    }
    return TRACE_OK;
}

trace_status source_lines_load(struct source_lines *lines, const char *path)
{
    byte_array bytes = {0};
    trace_status status = file_read_whole(path, &bytes);
    if (status == TRACE_OK)
        status = parse_lines(lines, span_of(&bytes));
    array_free(&bytes);
    return status;
}

void source_lines_free(struct source_lines *lines)
{
    keyed_free(&lines->list);
    array_free(&lines->frames);
    pool_free(&lines->texts);
    map_free(&lines->shared_routes);
}
