// A plain event loop.
//
//     event_loop MAP < events.txt
//
// Each line of input is one event: a value for each of the map's inputs, then any integers that
// identify it. Each line of output has its corrected targets, with all their digits.
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <pyqmap/pyqmap.hpp>
#include <sstream>

namespace {

// Returns whether the line is valid.
bool read_event(const std::string& line, std::vector<double>& values,
                std::vector<std::int64_t>& key) {
  std::istringstream words(line);
  std::string word;
  char* end = nullptr;
  for (double& value : values) {
    if (!(words >> word)) return false;
    value = std::strtod(word.c_str(), &end);
    if (*end) return false;
  }
  for (key.clear(); words >> word;) {
    key.push_back(static_cast<std::int64_t>(std::strtoull(word.c_str(), &end, 10)));
    if (*end) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: event_loop MAP < events.txt");
  const auto map = pyqmap::Map::load(argv[1]);

  std::vector<double> values(map.inputs().size()), results(map.targets().size());
  std::vector<std::int64_t> key;
  for (std::string line; std::getline(std::cin, line);) {
    if (!read_event(line, values, key))
      throw std::runtime_error("a line needs " + std::to_string(values.size()) +
                               " numbers, then only integers: " + line);
    map.map_event(values.data(), results.data(), key.data(), key.size());
    for (std::size_t target = 0; target < results.size(); ++target)
      std::printf("%.17g%c", results[target], target + 1 < results.size() ? ' ' : '\n');
  }
  return 0;
} catch (const std::runtime_error& error) {  // a pyqmap::Error is one
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
