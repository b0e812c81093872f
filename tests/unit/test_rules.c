/* The table of function traits, on names that differ by a letter or that other tools write. */
#include "tests/unit/unit.h"
#include "trace/base/array.h"
#include "trace/rules/functions.h"

static void functions_have_the_traits_that_the_standard_gives_them(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        struct function_traits expected;
    } cases[] = {
        {"MPI_Ssend_c", {GROUP_POINT_TO_POINT, TRAIT_SENDS | TRAIT_SYNCHRONOUS}},
        {"mpi_issend",
         {GROUP_POINT_TO_POINT, TRAIT_SENDS | TRAIT_SYNCHRONOUS | TRAIT_MAKES_REQUEST}},
        {"MPI_ISEND", {GROUP_POINT_TO_POINT, TRAIT_SENDS | TRAIT_MAKES_REQUEST}},
        {"MPI_Sendrecv_replace", {GROUP_POINT_TO_POINT, TRAIT_SENDS | TRAIT_RECEIVES}},
        {"MPI_Imrecv", {GROUP_POINT_TO_POINT, TRAIT_RECEIVES | TRAIT_MAKES_REQUEST}},
        {"MPI_Waitsome", {GROUP_WAIT, TRAIT_ANY_REQUEST}},
        {"MPI_Improbe", {GROUP_IPROBE, 0}},
        {"MPI_Reduce_scatter_block_init_c",
         {GROUP_COLLECTIVE, OBJECT_REQUEST << TRAIT_OBJECT_SHIFT}},
        {"MPI_Rget", {GROUP_ONE_SIDED, TRAIT_ACCESSES_WINDOW}},
        /* These only look like some of the above. */
        {"MPI_Initialized", {GROUP_OTHER, 0}},
        {"MPI_Finalized", {GROUP_OTHER, 0}},
        {"MPI_Test_cancelled", {GROUP_OTHER, 0}},
        {"MPI_Reduce_local", {GROUP_OTHER, 0}},
        {"MPI_Get_count", {GROUP_OTHER, 0}},
        {"send", {GROUP_OTHER, 0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct function_traits found = function_traits(cases[i].name);
        if (found.group != cases[i].expected.group || found.traits != cases[i].expected.traits)
            fail_msg("%s: group %d, traits %#x", cases[i].name, found.group, found.traits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_have_the_traits_that_the_standard_gives_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
