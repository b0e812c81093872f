/* Makes the names that compilers give to C++ and Fortran functions readable. */
#include <stdio.h>
#include <string.h>

#include "trace/symbols/internal.h"

/* From the C++ run-time library, whose header is not C. */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

trace_status symbols_intern(struct pool *texts, const char *text, uint32_t *number)
{
    *number = SYMBOL_NO_TEXT;
    return text && *text ? pool_intern_text(texts, text, number) : TRACE_OK;
}

/* Cuts off the parameters and what follows them. */
static void drop_parameters(char *name)
{
    char *at = strrchr(name, ')');
    for (int depth = 0; at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return;
        }
    }
}

/* Only a template's name has one. It ends at the last space outside brackets. */
static const char *skip_return_type(const char *name)
{
    const char *start = name;
    int depth = 0;
    if (strstr(name, "operator") || name[strlen(name) - 1] != '>')
        return name;
    for (const char *at = name; *at; at++) {
        depth += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
        if (*at == ' ' && depth == 0)
            start = at + 1;
    }
    return start;
}

/* gfortran writes __module_MOD_name, Intel's compiler module_mp_name_. Returns NULL otherwise. */
static char *fortran_name(const char *name)
{
    const char *mark = strncmp(name, "__", 2) == 0 ? strstr(name + 2, "_MOD_") : NULL;
    size_t length = strlen(name);
    char *readable = NULL;
    int written = 0;
    if (mark)
        written = asprintf(&readable, "%.*s::%s", (int)(mark - name - 2), name + 2, mark + 5);
    else if ((mark = strstr(name, "_mp_")) && mark > name && name[length - 1] == '_' && mark[4])
        written = asprintf(&readable, "%.*s::%.*s", (int)(mark - name), name,
                           (int)strlen(mark + 4) - 1, mark + 4);
    return written > 0 ? readable : NULL;
}

trace_status symbols_name_frame(struct pool *texts, const char *linkage_name,
                                const char *plain_name, struct symbol_frame *frame)
{
    /* Compilers mark their copies of a function with suffixes such as .isra.0 and .cold. */
    char *bare = linkage_name && *linkage_name
                     ? strndup(linkage_name, strcspn(linkage_name + 1, ".@") + 1)
                     : NULL;
    char *readable = NULL;
    const char *name = plain_name ? plain_name : bare;
    int error;
    if (bare && strncmp(bare, "_Z", 2) == 0) {
        if ((readable = __cxa_demangle(bare, NULL, NULL, &error)) && *readable) {
            drop_parameters(readable);
            name = skip_return_type(readable);
        }
    } else if (bare && (readable = fortran_name(bare))) {
        name = readable;
    }
    trace_status status = symbols_intern(texts, name, &frame->name);
    if (status == TRACE_OK)
        status = symbols_intern(texts, bare, &frame->linkage_name);
    free(readable);
    free(bare);
    return status;
}
