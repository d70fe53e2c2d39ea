// Run the kernels on the image of a plan that tools/same_bits.py wrote, and print their raw results.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

#include "pyqmap.hpp"

using namespace pyqmap;

int main(int argc, char** argv) {
  if (argc != 6) {
    std::fputs("usage: replay IMAGE BASE PLAN INPUTS N_EVENTS\n", stderr);
    return 2;
  }
  const auto address = [&](int index) { return reinterpret_cast<void*>(std::stoull(argv[index])); };
  const int file = open(argv[1], O_RDONLY);
  const auto bytes = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
  if (mmap(address(2), bytes, PROT_READ, MAP_PRIVATE, file, 0) != address(2)) {
    std::fputs("the image cannot be mapped at its base\n", stderr);
    return 1;
  }
  const Plan& plan = *static_cast<const Plan*>(address(3));
  const Events events{std::stoll(argv[5]), static_cast<const double*>(address(4)), 0, nullptr};
  const Kernels& kernels = *supported_kernels(0);

  const Index size = plan.n_stages * events.size;
  std::vector<char> workspace(kernels.workspace_bytes(plan, events.size));
  std::vector<double> results(static_cast<std::size_t>(size * (3 + plan.n_levels)));
  double* out = results.data();
  kernels.map_events(plan, events, false, workspace.data(), out);
  kernels.map_singly(&plan, events.size, events.inputs, 0, nullptr, 0, out + size);
  kernels.cdf(plan, events, true, workspace.data(), out + 2 * size);
  kernels.quantiles(plan, events, true, workspace.data(), out + 3 * size);
  return std::fwrite(out, sizeof *out, results.size(), stdout) != results.size();
}
