/* What globals_code.c shares with globals_constructs.c, which names and places OpenMP's code. */
#ifndef MPITRACE_MERGE_OUTPUT_GLOBALS_CODE_H
#define MPITRACE_MERGE_OUTPUT_GLOBALS_CODE_H

#include "trace/merge/definitions/tail_calls.h"
#include "trace/merge/output/globals.h"

struct region_key {
    OTF2_StringRef name, canonical_name, file;
    uint32_t line, paradigm, role;
};

static const char *const no_line_reasons[] = {[SYMBOL_FILE_FOUND] = NO_LINE_NO_DEBUG_INFORMATION,
                                              [SYMBOL_FILE_REBUILT] = NO_LINE_REBUILT,
                                              [SYMBOL_FILE_MISSING] = NO_LINE_MISSING,
                                              [SYMBOL_FILE_PARTLY_READ] = NO_LINE_MISSING};

static inline const struct symbol_frame *code_frames_of(const struct globals_writer *globals,
                                                        const struct unified_def *site)
{
    return &globals->lines->frames.items[source_lines_find(globals->lines, site)->first_frame];
}

static inline const struct symbol_frame *code_innermost_frame(const struct globals_writer *globals,
                                                              const struct unified_def *site)
{
    return code_frames_of(globals, site) + source_lines_find(globals->lines, site)->frames - 1;
}

OTF2_RegionRef code_define_region(struct globals_writer *globals, const struct region_key *key);
const char *code_module_path(const struct globals_writer *globals, uint64_t hash);
OTF2_StringRef code_symbol_text(struct globals_writer *globals, uint32_t text);
uint32_t code_define_frame(struct globals_writer *globals, const struct unified_def *site,
                           const char *no_line, const struct symbol_frame *frame, uint32_t parent);
bool code_has_room_for(struct globals_writer *globals, uint32_t frames);
uint32_t code_define_callers(struct globals_writer *globals, const struct unified_def *site);

/* In globals_constructs.c. */
uint32_t code_define_fork(struct globals_writer *globals, const struct unified_def *body,
                          const struct unified_def *call);
OTF2_RegionRef code_define_construct(struct globals_writer *globals,
                                     const struct unified_def *entry);

#endif
