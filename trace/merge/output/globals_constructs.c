/* The regions of OpenMP's constructs, and the sites of its parallel regions. */
#include <inttypes.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/merge/output/globals_code.h"
#include "trace/rules/symbol_names.h"

/* The name of a frame's function, or for a body that of the function whose source holds it. */
static uint32_t source_function(struct globals_writer *globals, const struct symbol_frame *frame)
{
    if (frame->name == SYMBOL_NO_TEXT)
        return SYMBOL_NO_TEXT;
    struct pool *texts = &globals->output->lines->texts;
    const char *name = pool_text(texts, frame->name), *suffix = strstr(name, NAME_OPENMP_SUFFIX);
    uint32_t number = strcmp(name, NAME_OF_OPENMP_REGION) == 0 ? SYMBOL_NO_TEXT : frame->name;
    if (suffix)
        globals_check(globals, pool_intern(texts, name, suffix - name, &number));
    return number;
}

/* Compilers name a body after a lambda, a template or a copy of a function in their own ways. */
static bool holds_body(struct globals_writer *globals, const struct symbol_frame *frame,
                       const struct symbol_frame *body)
{
    uint32_t holder = source_function(globals, body);
    return holder == SYMBOL_NO_TEXT || holder == source_function(globals, frame) ||
           (body->line && frame->file == body->file && frame->line == body->line);
}

/*
 * A parallel region's site is that of its fork, with the pragma's line in the innermost frame. If
 * the fork was a tail call, its function is known from the caller's routes or the body's name.
 */
uint32_t code_define_fork(struct globals_writer *globals, const struct unified_def *body,
                          const struct unified_def *call)
{
    const struct resolved_address *address = source_lines_find(globals->lines, call);
    struct missing_frames missing = tail_calls_find(globals->lines, call, NULL);
    const struct symbol_frame *frames = code_frames_of(globals, call),
                              *start = code_innermost_frame(globals, body);
    uint32_t count = address->frames + missing.count, context = code_define_callers(globals, call);
    /* gcc gives its call no place, so that may seem to lie in whatever was inlined before it. */
    for (uint32_t i = missing.count ? 0 : address->frames; i > 0; i--) {
        if (holds_body(globals, &frames[i - 1], start)) {
            count = i;
            break;
        }
    }
    count = code_has_room_for(globals, count - 1) ? count : 1;
    struct symbol_frame last = frames[0];
    const char *no_line = no_line_reasons[address->state];
    for (uint32_t i = 1; i < count; i++) {
        context = code_define_frame(globals, call, no_line, &last, context);
        last = i < address->frames ? frames[i] : missing.frames[i - address->frames];
        no_line = i < address->frames ? no_line : NO_LINE_TAIL_CALL;
    }
    if (!holds_body(globals, &last, start)) {
        context = code_define_frame(globals, call, no_line, &last, context);
        last = SYMBOL_UNKNOWN_FRAME;
        last.name = source_function(globals, start);
    }
    last.file = start->file;
    last.line = start->line;
    return code_define_frame(globals, body,
                             no_line_reasons[source_lines_find(globals->lines, body)->state], &last,
                             context);
}

/* Where a construct is in the source: a body's first line, or the line of a call. */
static const struct symbol_frame *place_of_construct(const struct globals_writer *globals,
                                                     const struct unified_def *entry)
{
    if (entry->fields[3] & SITE_IS_BODY)
        return code_innermost_frame(globals, entry);
    struct missing_frames missing = tail_calls_find(globals->lines, entry, NULL);
    return missing.elsewhere ? missing.elsewhere
           : missing.count   ? &missing.frames[missing.count - 1]
                             : code_innermost_frame(globals, entry);
}

/* Without a line, the address tells the constructs of one function apart. */
static OTF2_StringRef name_construct(struct globals_writer *globals,
                                     const struct unified_def *entry, const char *kind,
                                     const struct symbol_frame *frame)
{
    const struct pool *texts = &globals->lines->texts;
    if (frame->line && frame->file != SYMBOL_NO_TEXT)
        return globals_format(globals, "%s @%s:%" PRIu32, kind,
                              basename(pool_text(texts, frame->file)), frame->line);
    const char *module = basename(code_module_path(globals, entry->fields[0]));
    const char *plus = *module ? "+" : "";
    uint32_t function = source_function(globals, frame);
    /* A function without a symbol is named after its own address. */
    if (function == SYMBOL_NO_TEXT || strstr(pool_text(texts, function), "+0x"))
        return globals_format(globals, "%s @%s%s0x%" PRIx64, kind, module, plus, entry->fields[1]);
    return globals_format(globals, "%s @%s (%s%s0x%" PRIx64 ")", kind, pool_text(texts, function),
                          module, plus, entry->fields[1]);
}

/* The names and roles are Score-P's. */
OTF2_RegionRef code_define_construct(struct globals_writer *globals,
                                     const struct unified_def *entry)
{
#define WAIT(kind) [CONSTRUCT_FIRST_WAIT + JOURNAL_WAIT_##kind]
    static const struct {
        const char *name;
        OTF2_RegionRole role;
    } kinds[] = {
        [CONSTRUCT_PARALLEL] = {"!$omp parallel", OTF2_REGION_ROLE_PARALLEL},
        [CONSTRUCT_CLOSING_BARRIER] = {"!$omp implicit barrier", OTF2_REGION_ROLE_IMPLICIT_BARRIER},
        [CONSTRUCT_TASK] = {"!$omp task", OTF2_REGION_ROLE_TASK},
        WAIT(BARRIER) = {"!$omp barrier", OTF2_REGION_ROLE_BARRIER},
        WAIT(IMPLICIT_BARRIER) = {"!$omp implicit barrier", OTF2_REGION_ROLE_IMPLICIT_BARRIER},
        WAIT(TASKWAIT) = {"!$omp taskwait", OTF2_REGION_ROLE_TASK_WAIT},
        WAIT(CRITICAL) = {"!$omp critical", OTF2_REGION_ROLE_CRITICAL},
        WAIT(LOCK) = {"omp_set_lock", OTF2_REGION_ROLE_WRAPPER},
        WAIT(ATOMIC) = {"!$omp atomic", OTF2_REGION_ROLE_ATOMIC},
        WAIT(ORDERED) = {"!$omp ordered", OTF2_REGION_ROLE_ORDERED},
        {"!$omp unknown", OTF2_REGION_ROLE_UNKNOWN}};
    size_t kind = earlier(entry->fields[2], COUNT_OF(kinds) - 1);
    const struct symbol_frame *frame = place_of_construct(globals, entry);
    struct region_key key = {
        .line = frame->line, .paradigm = OTF2_PARADIGM_OPENMP, .role = kinds[kind].role};
    key.name = key.canonical_name = key.role == OTF2_REGION_ROLE_WRAPPER
                                        ? globals_string(globals, kinds[kind].name)
                                        : name_construct(globals, entry, kinds[kind].name, frame);
    key.file = code_symbol_text(globals, frame->file);
    return code_define_region(globals, &key);
}
