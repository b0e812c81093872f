#include "trace/journal/totals/state.h"

#include <string.h>

#include "trace/journal/cursor.h"
#include "trace/journal/totals/literals.h"

/* The state's own numbers are written as several lists, so that each drops its last zeros. */
static const size_t list_starts[] = {
    0,
    offsetof(struct totals_state, file_call),
    offsetof(struct totals_state, usage),
    offsetof(struct totals_state, reading),
    offsetof(struct totals_state, caller_count),
    offsetof(struct totals_state, depth),
};

enum {
    HEAD_SIZE = offsetof(struct totals_state, frames),
    LISTS = COUNT_OF(list_starts) - 1,
    FRAME_NUMBERS = 4 + TOTALS_FIELDS,
};

/* Of a request. Those that change most often come first, so that one byte has their bits. */
enum request_number {
    REQUEST_POSTED,
    REQUEST_NUMBER,
    REQUEST_ADDRESS,
    REQUEST_FIELDS,
    REQUEST_PATH = REQUEST_FIELDS + TOTALS_FIELDS,
    REQUEST_FUNCTION,
    REQUEST_KIND,
    REQUEST_NUMBERS,
};

_Static_assert((HEAD_SIZE / sizeof(uint64_t) + LISTS) * VARINT_MAX_SIZE <= LITERAL_MOST_ITEM,
               "the state's own numbers fit into a piece");

void totals_state_clear(struct totals_state *state)
{
    memset(state, 0, HEAD_SIZE);
}

void totals_state_copy(struct totals_state *to, const struct totals_state *from)
{
    memcpy(to, from, HEAD_SIZE + from->depth * sizeof *from->frames);
    memcpy(to->requests, from->requests, from->request_count * sizeof *from->requests);
}

const struct totals_request *totals_state_find(const struct totals_state *state, uint64_t number)
{
    size_t low = 0, high = state->request_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (state->requests[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    /* While it is at work, the fold leaves those that have ended in place, with no kind. */
    const struct totals_request *found = &state->requests[low];
    return low < state->request_count && found->number == number && found->kind ? found : NULL;
}

void totals_state_forget(struct totals_state *state, uint64_t number)
{
    const struct totals_request *found = totals_state_find(state, number);
    if (!found)
        return;
    size_t index = found - state->requests;
    memmove(&state->requests[index], found + 1, (--state->request_count - index) * sizeof *found);
}

/* Position 0 is the state's own numbers. Its frames follow, and then its requests. */
static unsigned kind_at(const struct totals_state *state, uint64_t position)
{
    return position == 0              ? JOURNAL_STATE
           : position <= state->depth ? JOURNAL_OPEN_FRAMES
                                      : JOURNAL_OPEN_REQUESTS;
}

static uint8_t *begin_literal(const struct literal_items *items, uint64_t position, uint8_t *at)
{
    unsigned kind = kind_at(items->owner, position);
    return literal_begin(at, kind, &(uint64_t){1}, kind == JOURNAL_OPEN_REQUESTS);
}

static uint8_t *put_own_numbers(const struct totals_state *state, uint8_t *at)
{
    for (size_t i = 0; i < LISTS; i++) {
        size_t count = i + 1 == LISTS ? 1 + state->caller_count
                                      : (list_starts[i + 1] - list_starts[i]) / sizeof(uint64_t);
        at = literal_put_list(at, (const void *)((const char *)state + list_starts[i]), count);
    }
    return at;
}

/* The first of a literal is compared with no request, at the state's time. */
static void list_request(const struct totals_state *state, const struct totals_request *request,
                         uint64_t numbers[REQUEST_NUMBERS])
{
    const struct totals_request none = {.number = state->posted, .posted = state->time};
    request = request ? request : &none;
    numbers[REQUEST_POSTED] = request->posted;
    numbers[REQUEST_NUMBER] = request->number;
    numbers[REQUEST_ADDRESS] = request->site.address;
    memcpy(numbers + REQUEST_FIELDS, request->fields, sizeof request->fields);
    numbers[REQUEST_PATH] = request->site.path;
    numbers[REQUEST_FUNCTION] = request->site.function;
    numbers[REQUEST_KIND] = request->kind;
}

/* Each is expected to be like the one before, with the next number. */
static uint8_t *put_request(const struct totals_state *state, const struct totals_request *request,
                            bool is_first, uint8_t *at)
{
    uint64_t numbers[REQUEST_NUMBERS], expected[REQUEST_NUMBERS], changes = 0;
    list_request(state, request, numbers);
    list_request(state, is_first ? NULL : request - 1, expected);
    expected[REQUEST_NUMBER]++;
    for (size_t i = 0; i < REQUEST_NUMBERS; i++)
        changes |= (uint64_t)(numbers[i] != expected[i]) << i;
    at = varint_put(at, changes);
    for (size_t i = 0; i < REQUEST_NUMBERS; i++)
        at = changes >> i & 1 ? varint_put(at, zigzag_encode(numbers[i] - expected[i])) : at;
    return at;
}

/* Times count back from the state's, which makes them short. */
static uint8_t *put_item(const struct literal_items *items, uint64_t *position, bool is_first,
                         uint64_t *context, uint8_t *at)
{
    const struct totals_state *state = items->owner;
    uint64_t index = (*position)++;
    unsigned kind = kind_at(state, index);
    if (!is_first && kind != *context)
        return NULL;
    *context = kind;
    if (kind == JOURNAL_STATE)
        return put_own_numbers(state, at);
    if (kind == JOURNAL_OPEN_FRAMES) {
        const struct totals_frame *frame = &state->frames[index - 1];
        uint64_t numbers[FRAME_NUMBERS] = {frame->kind, frame->deeper, state->time - frame->entered,
                                           frame->learnt};
        memcpy(numbers + FRAME_NUMBERS - TOTALS_FIELDS, frame->fields, sizeof frame->fields);
        return literal_put_list(at, numbers, FRAME_NUMBERS);
    }
    return put_request(state, &state->requests[index - 1 - state->depth], is_first, at);
}

static struct literal_items items_of(const struct totals_state *state)
{
    return (struct literal_items){state, 1 + state->depth + state->request_count, begin_literal,
                                  put_item};
}

size_t totals_state_encoded_size(const struct totals_state *state)
{
    const struct literal_items items = items_of(state);
    return literals_size(&items, 0);
}

size_t totals_state_encode(const struct totals_state *state, uint64_t *progress, uint8_t *out,
                           size_t size)
{
    const struct literal_items items = items_of(state);
    return literals_encode(&items, progress, out, size);
}

void totals_state_shrink(struct totals_state *state, size_t size)
{
    for (size_t now; state->request_count && (now = totals_state_encoded_size(state)) > size;) {
        size_t kept = state->request_count * (uint64_t)size / now;
        state->forgotten_requests += state->request_count - kept;
        state->request_count = kept;
    }
}

static bool decode_own_numbers(struct totals_state *state, struct span data)
{
    totals_state_clear(state);
    bool is_valid = true;
    for (size_t i = 0; i < LISTS && is_valid; i++)
        is_valid = literal_read_list(&data, (void *)((char *)state + list_starts[i]),
                                     (list_starts[i + 1] - list_starts[i]) / sizeof(uint64_t));
    is_valid = is_valid && state->reading.count <= TOTALS_MAX_METRICS &&
               state->caller_count <= COUNT_OF(state->callers);
    if (!is_valid)
        totals_state_clear(state);
    return is_valid;
}

static bool decode_frame(struct totals_state *state, struct span *data)
{
    uint64_t numbers[FRAME_NUMBERS];
    if (!literal_read_list(data, numbers, FRAME_NUMBERS) || state->depth == TOTALS_MAX_DEPTH ||
        (numbers[0] && (numbers[0] > UINT8_MAX || !journal_opens_frame(numbers[0]))) ||
        numbers[1] > UINT32_MAX || numbers[2] > state->time)
        return false;
    struct totals_frame *frame = &state->frames[state->depth++];
    *frame =
        (struct totals_frame){numbers[0], numbers[1], {0}, state->time - numbers[2], numbers[3]};
    memcpy(frame->fields, numbers + FRAME_NUMBERS - TOTALS_FIELDS, sizeof frame->fields);
    return true;
}

static bool add_request(struct totals_state *state, const uint64_t numbers[REQUEST_NUMBERS])
{
    size_t count = state->request_count;
    if (count == TOTALS_MAX_REQUESTS || numbers[REQUEST_KIND] < JOURNAL_SEND ||
        numbers[REQUEST_KIND] >= JOURNAL_FAILED || numbers[REQUEST_NUMBER] > state->posted ||
        numbers[REQUEST_POSTED] > state->time ||
        (count && numbers[REQUEST_NUMBER] <= state->requests[count - 1].number))
        return false;
    struct totals_request *request = &state->requests[state->request_count++];
    *request = (struct totals_request){
        .number = numbers[REQUEST_NUMBER],
        .posted = numbers[REQUEST_POSTED],
        .site = {numbers[REQUEST_FUNCTION], numbers[REQUEST_ADDRESS], numbers[REQUEST_PATH]},
        .kind = numbers[REQUEST_KIND]};
    memcpy(request->fields, numbers + REQUEST_FIELDS, sizeof request->fields);
    return true;
}

static bool decode_requests(struct totals_state *state, struct span data)
{
    uint64_t numbers[REQUEST_NUMBERS], changes;
    list_request(state, NULL, numbers);
    while (data.at < data.end) {
        if (!varint_read(&data, &changes) || changes >> REQUEST_NUMBERS)
            return false;
        numbers[REQUEST_NUMBER]++;
        for (size_t i = 0; i < REQUEST_NUMBERS; i++) {
            uint64_t change = 0;
            if (changes >> i & 1 && !varint_read(&data, &change))
                return false;
            numbers[i] += zigzag_decode(change);
        }
        if (!add_request(state, numbers))
            return false;
    }
    return true;
}

/* Without its field, the literal has a whole list for each. */
static bool decode_listed_request(struct totals_state *state, struct span *data)
{
    uint64_t list[REQUEST_NUMBERS], numbers[REQUEST_NUMBERS];
    if (!literal_read_list(data, list, REQUEST_NUMBERS) || list[0] > UINT8_MAX)
        return false;
    struct totals_request request = {.kind = list[0],
                                     .number = state->posted - list[1],
                                     .posted = state->time - list[2],
                                     .site = {list[3], list[4], list[5]}};
    memcpy(request.fields, list + REQUEST_NUMBERS - TOTALS_FIELDS, sizeof request.fields);
    list_request(state, &request, numbers);
    return add_request(state, numbers);
}

static bool decode_record(struct totals_state *state, const struct parsed_literal *literal)
{
    unsigned kind = literal->kind;
    struct span data = literal->data;
    if (kind == JOURNAL_STATE)
        return decode_own_numbers(state, data);
    if (kind == JOURNAL_OPEN_REQUESTS && literal->fields[0])
        return decode_requests(state, data);
    while ((kind == JOURNAL_OPEN_FRAMES || kind == JOURNAL_OPEN_REQUESTS) && data.at < data.end)
        if (!(kind == JOURNAL_OPEN_FRAMES ? decode_frame : decode_listed_request)(state, &data))
            return false;
    return true;
}

bool totals_state_decode(struct totals_state *state, struct span literals)
{
    for (struct parsed_literal literal; literal_next(&literals, &literal);)
        if (!decode_record(state, &literal))
            return false;
    return literals.at == literals.end;
}

static void visit_site(const struct totals_site *site, totals_name_visitor *visit, void *context)
{
    if (site->function)
        visit(context, JOURNAL_FUNCTION, site->function - 1);
    if (site->path)
        visit(context, JOURNAL_PATH, site->path);
}

void totals_state_visit_names(const struct totals_state *state, totals_name_visitor *visit,
                              void *context)
{
    visit_site(&state->last_call, visit, context);
    for (size_t i = 0; i < state->depth; i++) {
        const struct totals_frame *frame = &state->frames[i];
        if (frame->kind == JOURNAL_REGION_ENTER)
            visit(context, JOURNAL_REGION, frame->fields[0]);
        else if (frame->kind == JOURNAL_ENTER)
            visit(context, JOURNAL_FUNCTION, frame->fields[0]);
        if ((frame->kind == JOURNAL_ENTER || frame->kind == JOURNAL_FORK) && frame->fields[2])
            visit(context, JOURNAL_PATH, frame->fields[2]);
    }
    for (size_t i = 0; i < state->request_count; i++) {
        const struct totals_request *request = &state->requests[i];
        visit_site(&request->site, visit, context);
        visit(context,
              request->kind == JOURNAL_IO_BEGIN  ? JOURNAL_FILE
              : request->kind >= JOURNAL_RMA_PUT ? JOURNAL_WINDOW
                                                 : JOURNAL_COMM,
              request->fields[request->kind == JOURNAL_ICOLLECTIVE]);
    }
}

void totals_stretch_add(struct totals_stretch *stretch, const struct totals_stretch *more)
{
    if (!stretch->end || (more->end && more->begin < stretch->begin))
        stretch->begin = more->begin;
    if (more->end > stretch->end)
        stretch->end = more->end;
    stretch->calls += more->calls;
    stretch->mpi += more->mpi;
    stretch->unrecorded += more->unrecorded;
    stretch->flushing += more->flushing;
    stretch->pauses += more->pauses;
    stretch->losses += more->losses;
}

uint8_t *totals_stretch_encode(const struct totals_stretch *stretch, uint8_t *out)
{
    const uint64_t fields[] = {stretch->begin,  stretch->end,        stretch->calls,
                               stretch->mpi,    stretch->unrecorded, stretch->flushing,
                               stretch->pauses, stretch->losses};
    uint8_t *data = literal_begin(out, JOURNAL_STRETCH, fields, COUNT_OF(fields));
    literal_end(data, data);
    return data;
}

struct totals_stretch totals_stretch_of(const uint64_t fields[JOURNAL_MAX_FIELDS])
{
    return (struct totals_stretch){fields[0], fields[1], fields[2], fields[3],
                                   fields[4], fields[5], fields[6], fields[7]};
}

bool totals_stretch_decode(struct totals_stretch *stretch, struct span literals)
{
    for (struct parsed_literal literal; literal_next(&literals, &literal);) {
        const struct totals_stretch more = totals_stretch_of(literal.fields);
        if (literal.kind == JOURNAL_STRETCH)
            totals_stretch_add(stretch, &more);
    }
    return literals.at == literals.end;
}
