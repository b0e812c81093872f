// synced none|line|full: with that buffering, copies numbers from cin to cout, with C's calls on
// the same streams in between. It ends with what the file "limited" has no room for.
#include <csignal>
#include <cstdio>
#include <iomanip>
#include <iostream>
#include <mpi.h>
#include <string>
#include <sys/resource.h>

static void redirect(const char *name, const char *mode, FILE *stream, const std::string &buffering)
{
    static char buffers[2][256];
    if (!std::freopen(name, mode, stream))
        std::abort();
    setvbuf(stream, buffers[stream == stdin],
            buffering == "none"   ? _IONBF
            : buffering == "line" ? _IOLBF
                                  : _IOFBF,
            sizeof *buffers);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    redirect("input", "r", stdin, argv[1]);
    redirect("output", "w", stdout, argv[1]);
    std::cin.tie(nullptr);
    for (int i = 0; i < 500; i++) {
        double number;
        std::cin >> number;
        std::cout << number << (i > 9) << &number; // the formatting line
        std::cin.peek();
        putc_unlocked(getc_unlocked(stdin), stdout);
        std::ungetc(std::getchar(), stdin);
        std::cout << i << " and\n"; // the line's end
    }
    std::string line;
    std::getline(std::cin, line);
    std::cout << line << std::setw(5000) << 1 << std::endl;
    std::cout.rdbuf()->sputc(std::cin.rdbuf()->sbumpc());
    std::cin.peek();
    std::fflush(stdout);

    redirect("limited", "w", stdout, "none");
    rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, SIG_IGN);
    std::cout << "fits";
    std::fseek(stdout, 1L << 40, SEEK_SET);
    limit.rlim_cur = 1L << 40;
    setrlimit(RLIMIT_FSIZE, &limit);
    std::cout << "fails";
    std::cout.clear();
    std::cout << 12345;
    MPI_Finalize();
}
