// How many times as long a map takes without each shortcut of kernel/shortcuts.hpp.
//
//     cmake -S . -B build/timing -DCMAKE_CXX_FLAGS=-DPYQMAP_TIMING
//     cmake --build build/timing --target pyqmap_timing
//     build/timing/pyqmap_timing MAP EVENTS
//
// EVENTS holds a float64 column for each input, one after another. The variants take turns, and
// each figure is the least CPU time of many runs.
#include <cstdio>
#include <ctime>
#include <fstream>
#include <iterator>

#include "engine.hpp"
#include "load/container.hpp"
#include "plan/plan.hpp"

using namespace pyqmap;

namespace {

struct Variant {
  const char* name;
  Shortcut without;
};

constexpr Variant kVariants[] = {{"", Shortcut::kNone},
                                 {"kSingleEvents", Shortcut::kSingleEvents},
                                 {"kInPlace", Shortcut::kInPlace},
                                 {"kOrderedLevels", Shortcut::kOrderedLevels},
                                 {"kSharedRanks", Shortcut::kSharedRanks},

                                 {"kFixedLocation", Shortcut::kFixedLocation}};
constexpr int kRuns = 40;
constexpr Index kSingleCalls = 1000;

using Plans = std::vector<std::unique_ptr<OwnedPlan>>;  // one for each variant

// Times `n_calls` calls of `size` events each, which follow one another in `columns`.
void report(const Plans& plans, const Kernels& kernels, const std::vector<double>& columns,
            Index n_inputs, Index size, Index n_calls) {
  const Index n_events = length(columns) / n_inputs;
  std::vector<double> inputs, out(n_inputs * size), least(plans.size(), HUGE_VAL);
  for (Index call = 0; call < n_calls; ++call)
    for (Index input = 0; input < n_inputs; ++input)
      std::copy_n(&columns[n_events * input + size * call], size, std::back_inserter(inputs));

  for (int run = 0; run < kRuns; ++run)
    for (Index variant = 0; variant < length(plans); ++variant) {
      disabled_shortcut = kVariants[variant].without;
      const Engine engine{plans[variant]->get(), kernels};
      const auto workspace = engine.workspace({size, nullptr, 0, nullptr});
      const std::clock_t start = std::clock();
      for (Index call = 0; call < n_calls; ++call)
        engine.map_events({size, &inputs[n_inputs * size * call], 0, nullptr}, false, nullptr,
                          workspace.get(), out.data());
      least[variant] = std::min(least[variant], double(std::clock() - start) / CLOCKS_PER_SEC);
    }

  std::printf("%-12s %5d a call: %7.1f ns an event. Without", kernels.name, int(size),
              1e9 * least[0] / double(size * n_calls));
  for (Index variant = 1; variant < length(plans); ++variant)
    std::printf(" %s %.2f", kVariants[variant].name, least[variant] / least[0]);
  std::puts("");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: pyqmap_timing MAP EVENTS\n", stderr);
    return 2;
  }
  const std::string content = read_file(argv[1]);
  const model::Model model = SavedMap(content, argv[1]).model();
  Plans plans;
  for (const Variant& variant : kVariants) {
    disabled_shortcut = variant.without;
    plans.push_back(std::make_unique<OwnedPlan>(model));
  }

  std::ifstream file(argv[2], std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::vector<double> columns(bytes.size() / sizeof(double));
  const Index n_inputs = length(model.inputs), n_events = length(columns) / n_inputs;
  if (n_events == 0) {
    std::fprintf(stderr, "%s holds no event\n", argv[2]);
    return 2;
  }
  std::memcpy(columns.data(), bytes.data(), sizeof(double) * columns.size());

  const Index chunk_length = std::min(n_events, plans[0]->get().chunk_length);
  for (int index = 0; const Kernels* kernels = supported_kernels(index); ++index) {
    report(plans, *kernels, columns, n_inputs, chunk_length, 1);
    report(plans, *kernels, columns, n_inputs, 1, std::min(n_events, kSingleCalls));
  }
}
