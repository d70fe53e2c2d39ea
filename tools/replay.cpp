// Run every kernel on a saved map, and print the raw results, for tools/same_bits.py. Those of each
// instruction set follow one another.
//
//     replay MAP EVENTS
//
// EVENTS holds float64 columns, one after another.
#include <cstdio>
#include <fstream>
#include <iterator>

#include "engine.hpp"
#include "load/container.hpp"
#include "plan/plan.hpp"

using namespace pyqmap;

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: replay MAP EVENTS\n", stderr);
    return 2;
  }
  const OwnedPlan owned(SavedMap(read_file(argv[1]), argv[1]).model());
  const Plan& plan = owned.get();

  std::ifstream file(argv[2], std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::vector<double> inputs(bytes.size() / sizeof(double));
  std::memcpy(inputs.data(), bytes.data(), sizeof(double) * inputs.size());
  const Events events{length(inputs) / (plan.n_controls + plan.n_stages), inputs.data(), 0,
                      nullptr};

  const Index size = plan.n_stages * events.size;
  std::vector<double> results(size * (3 + plan.n_levels));
  double* out = results.data();
  for (int index = 0; const Kernels* kernels = supported_kernels(index); ++index) {
    const Engine engine{plan, *kernels};
    engine.map_events(events, false, nullptr, engine.workspace(events).get(), out);
    kernels->map_singly(&plan, events.size, events.inputs, 0, nullptr, 0, out + size);
    engine.cdf(events, true, out + 2 * size);
    engine.quantiles(events, true, out + 3 * size);
    if (std::fwrite(out, sizeof *out, results.size(), stdout) != results.size()) return 1;
  }
}
