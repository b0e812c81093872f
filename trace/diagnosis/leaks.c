#include "trace/diagnosis/leaks.h"

#include <stdio.h>

#include "trace/diagnosis/place.h"
#include "trace/diagnosis/remedies.h"

static const struct {
    const char *noun, *remedy;
} objects[OBJECT_KIND_COUNT] = {
    [OBJECT_COMMUNICATOR] = {"communicator",
                             "Free each with MPI_Comm_free, or make one and reuse it."},
    [OBJECT_WINDOW] = {"window", "Free each with MPI_Win_free, or make one and reuse it."},
    [OBJECT_FILE] = {"file", "Close each with MPI_File_close."},
    [OBJECT_REQUEST] = {"request", "Complete each with MPI_Wait or MPI_Test, and free a persistent "
                                   "one with MPI_Request_free."},
    [OBJECT_DATATYPE] = {"datatype", "Free each with MPI_Type_free, or make one and reuse it."},
    [OBJECT_GROUP] = {"group", "Free each with MPI_Group_free."}};

struct words leak_count_words(const struct leak *leak)
{
    return words_counted(leak->count, objects[leak->kind].noun);
}

char *leak_advice(const struct model *model, const struct leak *leak)
{
    uint32_t site = leak->sites[0];
    bool is_clear = leak->sites[1] == NONE || 2 * leak->from_first > leak->count;
    struct words share = words_format("They"), second = {""};
    if (is_clear && leak->from_first < leak->count)
        share = words_format("%s%s of them", leak->is_exact ? "" : "At least ",
                             words_count(leak->from_first).text);
    if (!is_clear)
        second = words_format(" %s in %s", leak->is_exact ? "and" : "or",
                              place_call_words(model, leak->sites[1]).text);
    char *text;
    int length = asprintf(
        &text, "%s were made %sin %s%s%s. %s%s", share.text, is_clear ? "" : "above all ",
        place_call_words(model, site).text, second.text,
        is_clear || leak->is_exact ? "" : ": the trace does not say which were freed",
        site_is_chosen_by_library(model, site) ? "The library makes them for that call: destroy or "
                                                 "close what it gives you, or reuse it."
                                               : objects[leak->kind].remedy,
        remedy_place_words(model, site).text);
    return length < 0 ? NULL : text;
}
