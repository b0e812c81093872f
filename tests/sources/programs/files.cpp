// Writes two files and reads each back whole. Of the others it reads or writes known parts.
#include <cstdio>
#include <fstream>
#include <iostream>
#include <mpi.h>
#include <sstream>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    std::vector<char> block(100000);
    {
        std::ofstream text("text"), binary("binary");
        std::ostringstream memory;
        for (int i = 0; i < 5000; i++) {
            text << i << ' ' << i / 4.0 << " " << i / 2.0L << '\n'; // the formatting line
            memory << i / 4.0;
        }
        text << std::string("end") << std::endl;
        binary.write(block.data(), block.size()).put('x').flush();
        binary << "left in the buffer";
    }
    std::ifstream text("text"), binary("binary");
    text.exceptions(std::ios::failbit);
    int lines = 0;
    try {
        for (double first, second, third; text >> first >> second >> third; lines++)
            if (first != lines || second != lines / 4.0 || third != lines / 2.0)
                return 1;
    } catch (const std::ios::failure &) {
        std::cout << "lines " << lines << std::endl;
    }
    binary.read(block.data(), block.size());
    std::string rest;
    std::getline(binary, rest);

    std::ofstream unflushed("unflushed");
    for (int i = 0; i < 3000; i++) {
        unflushed << i << '\n';
        (std::cout << i).put(',');
    }
    std::ifstream parts("parts");
    for (int i = 0; i < 20; i++)
        parts.seekg(100 * i).read(block.data(), 8).tellg();
    parts.seekg(0) >> rest;
    parts.get();
    std::ostringstream whole;
    whole << std::ifstream("whole").rdbuf();
    if (!std::freopen("input", "r", stdin))
        return 1;
    for (int number; std::cin >> number;)
        continue;
    MPI_Finalize();
}
