// Faults of C++ programs. See cases.h.
#include <fstream>

#include "cases.h"

// Each line of a log ends with std::endl.
static void line_ends()
{
    std::ofstream log("log");
    work(fixed ? 200 : 60);
    for (int line = 0; line < 40000; line++)
        if (fixed)
            log << "converged\n";
        else
            log << "converged" << std::endl; /* line_ends */
}

int main(int argc, char **argv)
{
    static const planted_case cases[] = {CASE(line_ends), {}};
    return run_case(cases, argc, argv);
}
