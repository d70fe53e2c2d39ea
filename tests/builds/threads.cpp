// Eight threads share each of the given maps from its very first call, and must all get the results
// that one thread gets. They also copy it, load it again and fail. Run this under ThreadSanitizer.
#include <atomic>
#include <cstdio>
#include <pyqmap/pyqmap.hpp>
#include <thread>

namespace {

constexpr std::size_t kEvents = 700;

template <class T>
std::vector<T> by_columns(const pyqmap::Map& map, std::size_t size) {
  std::vector<T> values(kEvents + map.inputs().size()), results(size * map.targets().size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(i % 17) / 4 - 2;
  std::vector<const T*> inputs;
  std::vector<T*> outputs;
  for (std::size_t i = 0; i < map.inputs().size(); ++i) inputs.push_back(&values[i]);
  for (std::size_t i = 0; i < map.targets().size(); ++i) outputs.push_back(&results[size * i]);
  map.map_events(size, inputs.data(), outputs.data());
  return results;
}

std::vector<double> by_every_call(const pyqmap::Map& map) {
  std::vector<double> all;
  const auto add = [&](const auto& results) {
    all.insert(all.end(), results.begin(), results.end());
  };
  for (std::size_t index = 0; index < map.n_replicas(); ++index)
    add(by_every_call(map.replica(index)));
  for (const std::string& name : map.variations()) add(by_every_call(map.variation(name)));
  for (int event = 0; event < 30; ++event)
    add(map.map_event(std::vector<double>(map.inputs().size(), event % 3), {event}));
  add(by_columns<double>(map, 3));
  add(by_columns<double>(map, kEvents));
  add(by_columns<float>(map, kEvents));
  return all;
}

bool fails_with_its_own_message(int thread) {
  const std::string path = "absent-" + std::to_string(thread);
  try {
    pyqmap::Map::load(path);
  } catch (const pyqmap::Error& error) {
    return std::string(error.what()).find(path) == 0;
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  std::atomic<int> n_right{0};
  for (int index = 1; index < argc; ++index) {
    const auto expected = by_every_call(pyqmap::Map::load(argv[index]));
    const auto shared = pyqmap::Map::load(argv[index]);
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 8; ++thread)
      threads.emplace_back([&, thread] {
        const pyqmap::Map own = thread % 2 ? shared : pyqmap::Map::load(argv[index]);
        const bool right = by_every_call(shared) == expected && by_every_call(own) == expected &&
                           fails_with_its_own_message(thread);
        n_right.fetch_add(right, std::memory_order_relaxed);
      });
    for (std::thread& thread : threads) thread.join();
  }
  std::printf("%d\n", n_right.load());
}
