#include "trace/analysis/activity.h"

/* The lengths are padded, so that two threads' arrays share no cache line. */
enum { PADDING = 64 };

struct activities *activities_create(const struct study *study)
{
    size_t count = activity_of(study->model->segments.count, false) + PADDING;
    struct activities *each =
        aligned_alloc(_Alignof(struct activities), study->threads * sizeof *each);
    bool complete = each;
    for (unsigned i = 0; each && i < study->threads; i++) {
        each[i] = (struct activities){calloc(count, sizeof(int64_t)), calloc(count, sizeof(bool)),
                                      calloc(count, sizeof(uint32_t)), 0};
        complete &= each[i].ticks && each[i].is_touched && each[i].touched;
    }
    if (team_agree(study->team, complete ? TRACE_OK : trace_no_memory()) == TRACE_OK)
        return each;
    activities_destroy(study, each);
    return NULL;
}

void activities_destroy(const struct study *study, struct activities *each)
{
    for (unsigned i = 0; each && i < study->threads; i++) {
        free(each[i].ticks);
        free(each[i].is_touched);
        free(each[i].touched);
    }
    free(each);
}
