/* Linked into mpitrace-merge, it lowers the limit on definitions to one that a test soon reaches.
 */
#include "trace/merge/definitions/budget.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap dictates the names */
struct budget __real_budget_make(bool is_in_job, uint32_t ranks);
struct budget __wrap_budget_make(bool is_in_job, uint32_t ranks);

struct budget __wrap_budget_make(bool is_in_job, uint32_t ranks)
{
    struct budget budget = __real_budget_make(is_in_job, ranks);
    budget.per_rank = 150;
    budget.memory = UINT64_C(600) * UNIFIED_ENTRY_COST;
    budget.allowance = 0;
    return budget;
}
/* NOLINTEND(bugprone-reserved-identifier) */
