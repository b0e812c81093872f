#include "viewer/cli/text.h"

#include "viewer/cli/escape.h"

trace_status text_name(FILE *stream, const char *name, const char *reserved)
{
    byte_array escaped = {0};
    TRACE_TRY(escape_text(*name ? name : "unnamed", ESCAPE_CONTROLS, &escaped));
    for (size_t i = 0; i < escaped.count; i++) {
        if (strchr(reserved, escaped.items[i]))
            fprintf(stream, "\\x%02x", escaped.items[i]);
        else
            putc_unlocked(escaped.items[i], stream);
    }
    array_free(&escaped);
    return TRACE_OK;
}
