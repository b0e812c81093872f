// tied synced|apart: copies numbers from cin to cout, so that each read first flushes cout.
#include <fcntl.h>
#include <iostream>
#include <mpi.h>
#include <string>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    dup2(open("input", O_RDONLY), STDIN_FILENO);
    dup2(creat("output", 0600), STDOUT_FILENO);
    static char buffer[BUFSIZ];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    std::ios::sync_with_stdio(argv[1] == std::string("synced"));
    for (double number; std::cin >> number;)
        std::cout << number << '\n';
    MPI_Finalize();
}
