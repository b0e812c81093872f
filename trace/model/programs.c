#include "trace/model/programs.h"

#include <fnmatch.h>
#include <string.h>

#include "trace/base/map.h"

static const char INTERPRETERS[] = "@(python|pypy|julia|perl|ruby|lua)*([0-9.])?([dtm])";

struct word {
    const char *text;
    int length;
};

static struct word word_at(const char *text)
{
    text += strspn(text, " ");
    return (struct word){text, strcspn(text, " ")};
}

static struct word word_after(struct word word)
{
    return word_at(word.text + word.length);
}

static bool word_matches(struct word word, const char *pattern)
{
    char text[32] = "";
    if (word.length >= (int)sizeof text)
        return false;
    memcpy(text, word.text, word.length);
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static struct word without_folder(struct word word)
{
    const char *slash = memrchr(word.text, '/', word.length);
    return slash ? (struct word){slash + 1, word.text + word.length - slash - 1} : word;
}

/* The script or module that an interpreter runs. It is empty for any other executable. */
static struct word script_of(struct word executable)
{
    if (!word_matches(without_folder(executable), INTERPRETERS))
        return word_at("");
    struct word word = word_after(executable);
    /* The module mpi4py only runs the script that follows it. */
    for (; *word.text == '-' || word_matches(word, "mpi4py?(.run|.futures)");
         word = word_after(word)) {
        if (word_matches(word, "-[ce]"))
            return word_at("");
        if (word_matches(word, "-@([WXt]|rc)"))
            word = word_after(word);
    }
    return word;
}

const char *programs_name_in(const char *command, int *length)
{
    struct word executable = word_at(command), script = script_of(executable);
    struct word name = without_folder(script.length ? script : executable);
    *length = name.length;
    return name.text;
}

static trace_status find_program(struct programs *programs, struct map *known, const char *command,
                                 uint32_t *index)
{
    struct word executable = word_at(command), script = script_of(executable);
    uint64_t key =
        hash_bytes(hash_bytes(0, executable.text, executable.length), script.text, script.length);
    uint64_t found = map_get(known, key);
    *index = found == MAP_ABSENT ? programs->paths.count : found;
    if (found != MAP_ABSENT)
        return TRACE_OK;
    int length;
    const char *name = programs_name_in(command, &length);
    TRACE_TRY(texts_append(&programs->paths, "%.*s%s%.*s", executable.length, executable.text,
                           script.length ? " " : "", script.length, script.text));
    TRACE_TRY(texts_append(&programs->names, "%.*s", length, name));
    return map_put(known, key, *index);
}

static uint64_t hash_of_name(const struct programs *programs, size_t index)
{
    return hash_bytes(0, programs->names.items[index], strlen(programs->names.items[index]));
}

static trace_status tell_namesakes_apart(struct programs *programs, struct map *counts)
{
    uint64_t before;
    for (size_t i = 0; i < programs->names.count; i++)
        TRACE_TRY(map_increment(counts, hash_of_name(programs, i), &before));
    for (size_t i = 0; i < programs->names.count; i++) {
        if (map_count(counts, hash_of_name(programs, i)) < 2)
            continue;
        char *path = strdup(programs->paths.items[i]);
        if (!path)
            return trace_no_memory();
        free(programs->names.items[i]);
        programs->names.items[i] = path;
    }
    return TRACE_OK;
}

trace_status programs_find(const struct definitions *defs, struct programs *programs)
{
    *programs = (struct programs){0};
    TRACE_TRY(allocate_items(programs->of_rank, defs->ranks.count));
    const char *usual = definitions_property(defs, NONE, PROPERTY_COMMAND);
    if (!usual || !*usual)
        return TRACE_OK;
    struct map known = {0};
    uint32_t first;
    trace_status status = find_program(programs, &known, usual, &first);
    for (uint32_t rank = 0; rank < defs->ranks.count && status == TRACE_OK; rank++) {
        const char *own = definitions_property(defs, rank, PROPERTY_COMMAND);
        if (own && *own)
            status = find_program(programs, &known, own, &programs->of_rank[rank]);
    }
    map_free(&known);
    if (status == TRACE_OK)
        status = tell_namesakes_apart(programs, &known);
    map_free(&known);
    return status;
}

void programs_free(struct programs *programs)
{
    texts_free(&programs->paths);
    texts_free(&programs->names);
    free(programs->of_rank);
    programs->of_rank = NULL;
}
