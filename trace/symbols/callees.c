/*
 * Finds what the calls at some addresses call, and the tail calls by which those functions can
 * leave the stack. Compilers describe calls in the debug information of optimised code. This goes
 * on in rounds, each of which looks up all the functions that the last one has led to.
 */
#include <dwarf.h>
#include <string.h>

#include "trace/base/keyed_array.h"
#include "trace/rules/functions.h"
#include "trace/symbols/internal.h"

enum { MOST_TAIL_CALLS = 4 /* in a row */, MAX_NESTING = 512 };

/* What is taken from the query's room, with a share of the trace's definitions. */
enum { CALLEE_COST = 500, TAIL_CALL_COST = 400, ROUTE_COST = 100, ROUTE_FRAME_COST = 40 };

/* In place of a function's address. */
enum {
    ENTRY_UNKNOWN,
    ENTRY_ELSEWHERE,
    ENTRY_UNSEEN /* in the symbol tables so far */,
    FIRST_ENTRY
};

struct described_call {
    uint64_t address;
    uint64_t entry;     /* of the callee */
    const char *symbol; /* the callee's, if only that is known */
    Dwarf_Die origin;
    bool is_external;
};

struct callee {
    uint64_t entry;
    struct symbol_frame frame;
    unsigned doubts;
    bool is_followed; /* so these calls are all its tail calls */
    size_t first_call, end_call;
};

struct route_search {
    const struct symbol_query *query;
    const struct symbol_files *files;
    ARRAY(struct described_call) calls; /* the query's, and then tail calls */
    KEYED_ARRAY(struct callee) callees;
    struct symbol_lookup tail_calls;
    struct map
        first_callers; /* the first address with each callee, whose routes the others share */
    ARRAY(struct symbol_frame) route;
    uint32_t routes; /* from the current address */
};

static uint64_t entry_of(Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;
    return dwarf_ranges(function, 0, &base, &start, &end) > 0 && start >= FIRST_ENTRY
               ? start
               : ENTRY_UNKNOWN;
}

/* A call through a pointer has no origin, or a variable. */
static struct described_call read_call(Dwarf_Die *die)
{
    struct described_call call = {.address = symbols_call_address(die)};
    Dwarf_Attribute attribute;
    Dwarf_Die *origin = &call.origin;
    if ((!dwarf_attr(die, DW_AT_call_origin, &attribute) &&
         !dwarf_attr(die, DW_AT_abstract_origin, &attribute)) ||
        !dwarf_formref_die(&attribute, origin) || dwarf_tag(origin) != DW_TAG_subprogram ||
        (call.entry = entry_of(origin)) != ENTRY_UNKNOWN)
        return call;
    if (!(call.symbol = symbols_linkage_name(origin)))
        call.symbol = symbols_text_attribute(origin, DW_AT_name);
    call.is_external = dwarf_hasattr_integrate(origin, DW_AT_external);
    return call;
}

static bool calls_mpi(const struct described_call *call)
{
    return call->symbol && strncmp(call->symbol, FUNCTION_PREFIX, strlen(FUNCTION_PREFIX)) == 0;
}

static uint64_t key_of_name(const char *name, bool is_global)
{
    return hash_bytes(is_global, name, strlen(name));
}

/* Sets the entry of a name that is in the map, to ENTRY_UNKNOWN if two functions have it. */
static trace_status match_name(const void *context, const struct table_symbol *function)
{
    const GElf_Sym *symbol = &function->entry;
    struct map_cell *cell =
        map_probe(context, key_of_name(table_symbol_name(function),
                                       GELF_ST_BIND(symbol->st_info) != STB_LOCAL));
    uint64_t entry = symbol->st_shndx == SHN_UNDEF ? ENTRY_ELSEWHERE : symbol->st_value;
    if (cell->value != MAP_ABSENT && entry != MAP_ABSENT)
        cell->value = cell->value == ENTRY_UNSEEN || cell->value == entry ? entry : ENTRY_UNKNOWN;
    return TRACE_OK;
}

/* The linker makes a hidden function local, but another file's static one may have the name too. */
static uint64_t entry_by_name(const struct map *entries, const struct described_call *call)
{
    uint64_t global = map_get(entries, key_of_name(call->symbol, true));
    uint64_t local = map_get(entries, key_of_name(call->symbol, false));
    if (!call->is_external)
        return local == ENTRY_UNSEEN ? ENTRY_UNKNOWN : local;
    /* An import may lack the type of a function. */
    return global != ENTRY_UNSEEN ? global : local != ENTRY_UNSEEN ? local : ENTRY_ELSEWHERE;
}

/* Another unit's function is only declared, so the symbol tables must say where it is. */
static trace_status find_entries(struct route_search *search, size_t first)
{
    struct described_call *calls = search->calls.items;
    struct map entries = {0};
    trace_status status = TRACE_OK;
    for (size_t i = first; i < search->calls.count; i++)
        for (int global = 0; global < 2 && status == TRACE_OK; global++)
            if (calls[i].symbol && !calls_mpi(&calls[i]))
                status = map_put(&entries, key_of_name(calls[i].symbol, global), ENTRY_UNSEEN);
    if (status == TRACE_OK && entries.count)
        status = symbols_visit_functions(search->files, match_name, &entries);
    for (size_t i = first; i < search->calls.count && status == TRACE_OK; i++)
        if (calls[i].symbol)
            calls[i].entry =
                calls_mpi(&calls[i]) ? ENTRY_ELSEWHERE : entry_by_name(&entries, &calls[i]);
    map_free(&entries);
    return status;
}

/* Stops when the calls reach `end`. */
static trace_status list_tail_calls(struct route_search *search, Dwarf_Die *scope, unsigned depth,
                                    size_t end)
{
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(scope, &die) != 0)
        return TRACE_OK;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            TRACE_TRY(list_tail_calls(search, &die, depth + 1, end));
        else if ((tag == DW_TAG_call_site && dwarf_hasattr(&die, DW_AT_call_tail_call)) ||
                 (tag == DW_TAG_GNU_call_site && dwarf_hasattr(&die, DW_AT_GNU_tail_call)))
            TRACE_TRY(array_push(&search->calls, read_call(&die)));
    } while (search->calls.count < end && dwarf_siblingof(&die, &die) == 0);
    return TRACE_OK;
}

static bool describes_all_tail_calls(Dwarf_Die *function)
{
    static const unsigned promises[] = {DW_AT_call_all_calls, DW_AT_call_all_tail_calls,
                                        DW_AT_GNU_all_call_sites, DW_AT_GNU_all_tail_call_sites};
    for (size_t i = 0; function->addr && i < COUNT_OF(promises); i++)
        if (dwarf_hasattr(function, promises[i]))
            return true;
    return false;
}

static struct callee *find_callee(const struct route_search *search, uint64_t entry)
{
    uint64_t index = map_get(&search->callees.indexes, entry);
    return index == MAP_ABSENT ? NULL : &search->callees.items[index];
}

/* Lists a callee's tail calls, unless they are too many to make routes of. */
static trace_status follow(struct route_search *search, struct callee *callee, Dwarf_Die *function)
{
    size_t first = search->calls.count;
    TRACE_TRY(list_tail_calls(search, function, 0, first + MOST_ROUTES));
    size_t count = search->calls.count - first;
    callee->is_followed =
        count < MOST_ROUTES && symbol_room_take(search->query->room, count * TAIL_CALL_COST);
    callee->first_call = first;
    callee->end_call = search->calls.count = callee->is_followed ? first + count : first;
    return TRACE_OK;
}

static trace_status describe_callees(struct route_search *search,
                                     const struct symbol_lookup *lookup, struct map *doubts,
                                     bool follows)
{
    TRACE_TRY(symbols_find_doubts(lookup, search->files, doubts));
    for (size_t i = 0; i < lookup->symbols.count; i++) {
        const struct symbol *symbol = &lookup->symbols.items[i];
        struct callee *callee = find_callee(search, symbol->address);
        if (symbol->frames.count)
            callee->frame = symbol->frames.items[0];
        callee->frame.file = SYMBOL_NO_TEXT;
        callee->frame.line = 0;
        callee->doubts = map_get(doubts, symbol->address);
        if (callee->doubts) {
            callee->frame.declared_file = SYMBOL_NO_TEXT;
            callee->frame.declared_line = 0;
        } else if (follows && describes_all_tail_calls(&lookup->entries[i].function)) {
            TRACE_TRY(follow(search, callee, &lookup->entries[i].function));
        }
    }
    return TRACE_OK;
}

/* Adds the callees of the calls from `first` on, and if it `follows` them, their tail calls. */
static trace_status add_callees(struct route_search *search, struct symbol_lookup *lookup,
                                size_t first, bool follows)
{
    TRACE_TRY(find_entries(search, first));
    for (size_t i = first; i < search->calls.count; i++) {
        uint64_t entry = search->calls.items[i].entry;
        if (entry < FIRST_ENTRY || map_get(&search->callees.indexes, entry) != MAP_ABSENT ||
            !symbol_room_take(search->query->room, CALLEE_COST))
            continue;
        TRACE_TRY(array_push(&search->callees,
                             (struct callee){.entry = entry, .frame = SYMBOL_UNKNOWN_FRAME}));
        TRACE_TRY(map_put(&search->callees.indexes, entry, search->callees.count - 1));
        TRACE_TRY(array_push(&lookup->symbols, (struct symbol){.address = entry}));
    }
    TRACE_TRY(symbols_look_up(search->query, search->files, lookup));
    struct map doubts = {0};
    trace_status status = describe_callees(search, lookup, &doubts, follows);
    map_free(&doubts);
    return status;
}

static const struct symbol *find_tail_call(const struct route_search *search,
                                           const struct described_call *tail_call)
{
    const struct symbol_query *query = &search->tail_calls.query;
    return &query->symbols[symbols_lower_bound(query, tail_call->address)];
}

/* Counts the routes through a call with `before` frames, and their frames, until too many. */
static size_t count_routes(const struct route_search *search, const struct described_call *call,
                           unsigned depth, size_t before, size_t *frames)
{
    const struct callee *callee = find_callee(search, call->entry);
    size_t count = 1;
    *frames += before + 1;
    if (callee && depth < MOST_TAIL_CALLS)
        for (size_t i = callee->first_call; i < callee->end_call && count <= MOST_ROUTES; i++) {
            const struct described_call *next = &search->calls.items[i];
            count += count_routes(search, next, depth + 1,
                                  before + find_tail_call(search, next)->frames.count, frames);
        }
    return count;
}

static trace_status extend_route(struct route_search *search,
                                 const struct described_call *tail_call)
{
    const struct symbol *symbol = find_tail_call(search, tail_call);
    for (size_t i = 0; i < symbol->frames.count; i++)
        TRACE_TRY(array_push(&search->route, symbol->frames.items[i]));
    return TRACE_OK;
}

/* Leaves `frame` unknown unless it is sure to be the function that the source calls. */
static trace_status name_callee(const struct route_search *search,
                                const struct described_call *call, struct symbol_frame *frame)
{
    struct pool *texts = search->query->texts;
    if (call->entry == ENTRY_ELSEWHERE)
        return symbols_name_frame(texts, call->symbol, NULL, frame);
    const struct callee *callee = find_callee(search, call->entry);
    if (!callee || callee->doubts & DOUBT_STANDS_IN)
        return TRACE_OK;
    /* Another name would add a frame even where the function is still on the stack. */
    struct symbol_frame called = callee->frame;
    Dwarf_Die origin = call->origin;
    if (callee->doubts & DOUBT_SHARED)
        TRACE_TRY(symbols_name_entry(texts, &origin, NULL, &called));
    if (called.name == callee->frame.name)
        *frame = callee->frame;
    return TRACE_OK;
}

/* Adds the route that ends with a call, and those with up to `further` tail calls after it. */
static trace_status add_routes(struct route_search *search, uint64_t address,
                               const struct described_call *call, unsigned further)
{
    const struct callee *callee = find_callee(search, call->entry);
    struct symbol_frame last = SYMBOL_UNKNOWN_FRAME;
    enum route_end end = callee && callee->is_followed && further ? ROUTE_GOES_ON : ROUTE_UNKNOWN;
    if (call->entry == ENTRY_ELSEWHERE)
        end = ROUTE_ELSEWHERE;
    TRACE_TRY(name_callee(search, call, &last));
    size_t length = search->route.count;
    TRACE_TRY(array_push(&search->route, last));
    TRACE_TRY(search->query->add_route(search->query->context,
                                       &(struct symbol_route){address, search->routes++, end,
                                                              search->route.items, length + 1, 0}));
    if (end != ROUTE_GOES_ON)
        return TRACE_OK;
    for (size_t i = callee->first_call; i < callee->end_call; i++) {
        search->route.count = length;
        TRACE_TRY(extend_route(search, &search->calls.items[i]));
        TRACE_TRY(add_routes(search, address, &search->calls.items[i], further - 1));
    }
    return TRACE_OK;
}

static trace_status add_routes_from(struct route_search *search, const struct described_call *call)
{
    const struct symbol_query *query = search->query;
    uint64_t key = hash_combine(call->entry, (uintptr_t)call->origin.addr);
    uint64_t first = map_get(&search->first_callers, key);
    if (first != MAP_ABSENT)
        return query->add_route(query->context,
                                &(struct symbol_route){.address = call->address, .same_as = first});
    /* With only some of its routes, a call would seem to have taken one of those. */
    size_t frames = 0, count = count_routes(search, call, 0, 0, &frames);
    bool follows = count <= MOST_ROUTES;
    if (!symbol_room_take(query->room, follows ? count * ROUTE_COST + frames * ROUTE_FRAME_COST
                                               : ROUTE_COST + ROUTE_FRAME_COST))
        return TRACE_OK;
    TRACE_TRY(map_put(&search->first_callers, key, call->address));
    search->route.count = search->routes = 0;
    return add_routes(search, call->address, call, follows ? MOST_TAIL_CALLS : 0);
}

static trace_status search_routes(struct route_search *search, struct symbol_entries *entries)
{
    for (size_t i = 0; i < search->query->count; i++) {
        struct described_call call =
            entries[i].call.addr ? read_call(&entries[i].call) : (struct described_call){0};
        if (call.entry != ENTRY_UNKNOWN || (call.symbol && !calls_mpi(&call)))
            TRACE_TRY(array_push(&search->calls, call));
    }
    size_t wanted = search->calls.count;
    for (size_t first = 0, round = 0; first < search->calls.count; round++) {
        if (symbols_lacked_effort(search->query) ||
            !symbols_afford_tables(search->query, search->files))
            return TRACE_OK;
        struct symbol_lookup lookup = {0};
        size_t end = search->calls.count;
        trace_status status = add_callees(search, &lookup, first, round < MOST_TAIL_CALLS);
        symbols_free_lookup(&lookup);
        TRACE_TRY(status);
        first = end;
    }
    if (search->query->room->was_short)
        return TRACE_OK;
    for (size_t i = wanted; i < search->calls.count; i++)
        TRACE_TRY(array_push(&search->tail_calls.symbols,
                             (struct symbol){.address = search->calls.items[i].address}));
    TRACE_TRY(symbols_look_up(search->query, search->files, &search->tail_calls));
    for (size_t i = 0; i < wanted && !symbols_lacked_effort(search->query); i++)
        if (search->calls.items[i].entry != ENTRY_UNKNOWN)
            TRACE_TRY(add_routes_from(search, &search->calls.items[i]));
    return TRACE_OK;
}

trace_status symbols_find_routes(const struct symbol_query *query, const struct symbol_files *files,
                                 struct symbol_entries *entries)
{
    struct route_search search = {.query = query, .files = files};
    trace_status status = search_routes(&search, entries);
    array_free(&search.calls);
    keyed_free(&search.callees);
    symbols_free_lookup(&search.tail_calls);
    map_free(&search.first_callers);
    array_free(&search.route);
    return status;
}
