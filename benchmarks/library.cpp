// The cost of an event to a C++ program: see library.py.
//
//     library MAP EVENTS BATCH
//
// EVENTS holds float64 columns, one after the other. A BATCH of 0 means `map_event`. It prints the
// nanoseconds for each event, and writes the results to EVENTS.out in the same way.
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <pyqmap/pyqmap.hpp>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const pyqmap::Map map = pyqmap::Map::load(argv[1]);
  const std::size_t n_inputs = map.inputs().size(), n_targets = map.targets().size();
  const std::size_t size = std::filesystem::file_size(argv[2]) / sizeof(double) / n_inputs;
  const std::size_t batch = std::stoul(argv[3]);
  std::vector<double> columns(n_inputs * size), corrected(n_targets * size);
  std::ifstream(argv[2], std::ios::binary)
      .read(reinterpret_cast<char*>(columns.data()), sizeof(double) * columns.size());

  std::vector<double> values(n_inputs), event_results(n_targets);
  std::vector<const double*> inputs(n_inputs);
  std::vector<double*> results(n_targets);
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t event = 0; batch == 0 && event < size; ++event) {
    for (std::size_t i = 0; i < n_inputs; ++i) values[i] = columns[size * i + event];
    map.map_event(values.data(), event_results.data());
    for (std::size_t i = 0; i < n_targets; ++i) corrected[size * i + event] = event_results[i];
  }
  for (std::size_t first = 0; batch > 0 && first < size; first += batch) {
    for (std::size_t i = 0; i < n_inputs; ++i) inputs[i] = &columns[size * i + first];
    for (std::size_t i = 0; i < n_targets; ++i) results[i] = &corrected[size * i + first];
    map.map_events(std::min(batch, size - first), inputs.data(), results.data());
  }
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::printf("%g\n", time.count() / static_cast<double>(size));
  std::ofstream(std::string(argv[2]) + ".out", std::ios::binary)
      .write(reinterpret_cast<const char*>(corrected.data()), sizeof(double) * corrected.size());
}
