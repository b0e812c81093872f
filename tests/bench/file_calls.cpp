// file_calls PATTERN: prints the nanoseconds of one operator<< or operator>> of an integer, as
// file_calls.c does. All patterns but "ofstream" go through stdio.
#include <algorithm>
#include <cstdio>
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include <mpi.h>
#include <string>
#include <unistd.h>

#include "bench.h"

const int COUNT = 2000, ROUNDS = 200;
const int output = dup(STDOUT_FILENO);

template <class Operation> static double time_round(int count, Operation operation)
{
    double began = seconds();
    for (int i = 0; i < count; i++)
        operation(i % 1000);
    return 1e9 * (seconds() - began) / count;
}

template <class Operation> static void time_best(Operation operation)
{
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++)
        best = std::min(best, time_round(COUNT, operation));
    dprintf(output, "ns %.1f\n", best);
}

// Addresses from before MPI started.
static const auto untraced_fwrite = (decltype(&fwrite))dlsym(RTLD_DEFAULT, "fwrite");
static const auto untraced_insert = (void (*)(std::ostream *, int))dlsym(RTLD_DEFAULT, "_ZNSolsEi");

struct untraced_buffer : std::streambuf {
    std::streamsize xsputn(const char *data, std::streamsize size) override
    {
        return untraced_fwrite(data, 1, size, stdout);
    }
};

static void compare_unbuffered()
{
    untraced_buffer buffer;
    std::ostream stream(&buffer);
    double untraced[ROUNDS], added[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        untraced[round] = time_round(200, [&](int number) { untraced_insert(&stream, number); });
        added[round] = time_round(200, [](int number) { std::cout << number; }) - untraced[round];
    }
    dprintf(output, "ns %.1f added %.1f\n", median(untraced, ROUNDS), median(added, ROUNDS));
}

int main(int argc, char **argv)
{
    static char buffer[BUFSIZ];
    const std::string pattern = argv[1];
    std::ofstream file("file");
    for (int i = 0; pattern == "cin" && i < COUNT * ROUNDS; i++)
        file << i % 1000 << '\n';
    file.flush();
    MPI_Init(&argc, &argv);
    if (!std::freopen("file", "r", stdin) || !std::freopen("file", "a", stdout))
        return 1;
    setvbuf(stdout, buffer,
            pattern == "unbuffered" ? _IONBF
            : pattern == "lines"    ? _IOLBF
                                    : _IOFBF,
            sizeof buffer);
    if (pattern == "ofstream")
        time_best([&](int number) { file << number; });
    else if (pattern == "cin")
        time_best([](int number) { std::cin >> number; });
    else if (pattern == "unbuffered")
        compare_unbuffered();
    else
        time_best([](int number) { std::cout << number; });
    MPI_Finalize();
}
