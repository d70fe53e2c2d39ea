// The C++ and C interfaces, used as programs use them. This file may grow, but what is in it must
// always compile and pass.
//
//     interface maps/chain-1.qmap [members.qmap]
//
// The second map has two replicas, the variations "frozen" and "Other_2", and five inputs.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <new>
#include <pyqmap/pyqmap.hpp>

#define CHECK(claim) ((claim) ? void() : (std::puts("failed: " #claim), std::exit(1)))

static long n_allocations = 0;

void* operator new(std::size_t size) {
  ++n_allocations;
  if (void* memory = std::malloc(size ? size : 1)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

template <class Call>
static bool fails_with(const char* words, Call call) {
  static_assert(std::is_base_of_v<std::runtime_error, pyqmap::Error>);
  try {
    call();
  } catch (const pyqmap::Error& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

static_assert(PYQMAP_OK == 0 && PYQMAP_BAD_ARGUMENT == 1 && PYQMAP_CANNOT_READ == 2 &&
              PYQMAP_NOT_A_MAP == 3 && PYQMAP_NEWER_FORMAT == 4 && PYQMAP_DAMAGED == 5 &&
              PYQMAP_NO_MEMORY == 6);

static void check_members(const char* path) {
  const auto load = [&] { return pyqmap::Map::load(path); };
  const auto map = load();
  const std::vector<double> values = {0.3, -0.2, 0.4, 0.9, 1.1};
  CHECK(map.n_replicas() == 2);
  CHECK(map.variations() == std::vector<std::string>({"frozen", "Other_2"}));

  // These outlive the maps that they came from.
  auto replica = load().replica(1);
  const pyqmap::Map variation = load().variation("Other_2");
  const auto of_replica = replica.map_event(values), of_variation = variation.map_event(values);
  CHECK(of_replica != map.map_event(values) && of_replica != map.replica(0).map_event(values));
  CHECK(of_replica == map.replica(1).map_event(values));
  CHECK(of_variation == map.variation("Other_2").map_event(values));
  CHECK(replica.inputs() == map.inputs() && variation.targets() == map.targets());
  CHECK(replica.n_replicas() == 0 && replica.variations().empty());
  replica = variation;
  CHECK(replica.map_event(values) == of_variation);

  std::vector<double> found(3);
  const long before = n_allocations;
  map.replica(1).map_event(values.data(), found.data());
  CHECK(n_allocations == before && found == of_replica);

  std::ifstream file(path, std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  const auto copied = pyqmap::Map::from_bytes(bytes.data(), bytes.size());
  bytes.assign(bytes.size(), 'x');
  CHECK(copied.replica(1).map_event(values) == of_replica);

  CHECK(fails_with("no replica 2", [&] { map.replica(2); }));
  CHECK(fails_with("no variation 'up'", [&] { map.variation("up"); }));
  CHECK(fails_with("zero byte", [&] { map.variation(std::string("frozen\0", 7)); }));

  pyqmap_map* handle = nullptr;
  const pyqmap_map* member = nullptr;
  CHECK(pyqmap_load(path, &handle) == PYQMAP_OK);
  CHECK(pyqmap_n_replicas(handle) == 2 && pyqmap_n_variations(handle) == 2);
  CHECK(pyqmap_replica(handle, 1, &member) == PYQMAP_OK);
  CHECK(pyqmap_map_event(member, values.data(), found.data(), nullptr, 0) == PYQMAP_OK);
  CHECK(found == of_replica);
  CHECK(pyqmap_variation(handle, pyqmap_variation_name(handle, 1), &member) == PYQMAP_OK);
  CHECK(pyqmap_map_event(member, values.data(), found.data(), nullptr, 0) == PYQMAP_OK);
  CHECK(found == of_variation);
  CHECK(pyqmap_replica(handle, 2, &member) == PYQMAP_BAD_ARGUMENT && !member);
  pyqmap_free(handle);
}

int main(int argc, char** argv) {
  if (argc > 2) check_members(argv[2]);
  using Names = std::vector<std::string>;
  const auto map = pyqmap::Map::load(argv[1]);
  CHECK(map.inputs() == Names({"pt", "eta", "score", "isolation", "tracks"}));
  CHECK(map.targets() == Names({"score", "isolation", "tracks"}));

  const std::vector<double> values = {40, 0.5, 0.25, 0, 2};
  const std::vector<std::int64_t> key = {355100, 17, -1, 3};
  std::vector<double> keyed(3), keyless(3);
  const long before = n_allocations;
  map.map_event(values.data(), keyed.data(), key.data(), key.size());
  map.map_event(values.data(), keyless.data());
  CHECK(n_allocations == before);

  const unsigned run = 355100, lumi = 17;
  const unsigned long long event = ~0ull;
  const std::size_t index = 3;
  const int tracks = 2;
  CHECK(map.map_event({40.0f, 0.5, 0.25f, false, tracks}, {run, lumi, event, index}) == keyed);
  CHECK(map.map_event(values, {run, lumi, event, index}) == keyed);
  CHECK(map.map_event(values, key) == keyed);
  CHECK(map.map_event({40, 0.5, 0.25, 0, 2}) == keyless);
  CHECK(map.map_event(values, {}) == keyless);

  const std::vector<float> floats(values.begin(), values.end());
  CHECK(map.map_event(floats, std::vector<unsigned long long>{run, lumi, event, index}) == keyed);
  const double* inputs[] = {&values[0], &values[1], &values[2], &values[3], &values[4]};
  const float* float_inputs[] = {&floats[0], &floats[1], &floats[2], &floats[3], &floats[4]};
  const std::int64_t* key_columns[] = {&key[0], &key[1], &key[2], &key[3]};
  std::vector<double> found(3);
  std::vector<float> float_found(3);
  double* results[] = {&found[0], &found[1], &found[2]};
  float* float_results[] = {&float_found[0], &float_found[1], &float_found[2]};
  map.map_events(1, inputs, results, key_columns, 4);
  CHECK(found == keyed);
  map.map_events(1, float_inputs, float_results);
  CHECK(float_found == std::vector<float>(keyless.begin(), keyless.end()));

  std::ifstream file(argv[1], std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  auto first = pyqmap::Map::from_bytes(bytes.data(), bytes.size());
  bytes.assign(bytes.size(), 'x');
  const pyqmap::Map second = std::move(first);
  CHECK(&second.inputs() == &first.inputs());
  first = map;
  CHECK(second.map_event(values, key) == keyed);

  CHECK(fails_with("absent.qmap", [] { pyqmap::Map::load("absent.qmap"); }));
  CHECK(fails_with("not a pyqmap map", [&] { pyqmap::Map::from_bytes(bytes.data(), 99); }));
  CHECK(map.covers(values) && map.covers(values.data()) && !map.covers({400, 0.5, 0.25f, 0, 2}));
  CHECK(fails_with("covers got 1 values; give 5", [&] { map.covers({0}); }));
  CHECK(fails_with("got 2 values; give 5: pt, eta, score", [&] { map.map_event({1, 2}); }));

  // A key needs its size. A null key needs none, and a size of 0 means that there is no key.
  const char* unsized = "key is given without key_size";
  CHECK(fails_with(unsized, [&] { map.map_event(values.data(), found.data(), key.data()); }));
  CHECK(fails_with(unsized, [&] { map.map_events(1, inputs, results, key_columns); }));
  CHECK(fails_with(unsized, [&] { map.map_events(1, float_inputs, float_results, key_columns); }));
  const std::int64_t* no_key = nullptr;
  map.map_event(values.data(), found.data(), no_key);
  CHECK(found == keyless);
  map.map_events(1, inputs, results, nullptr);
  CHECK(found == keyless);
  map.map_event(values.data(), found.data(), key.data(), 0);
  CHECK(found == keyless);
  CHECK(fails_with("n is -1", [&] { map.map_events(std::size_t(-1), inputs, results); }));

  pyqmap_map* handle = nullptr;
  CHECK(pyqmap_from_bytes(bytes.data(), bytes.size(), &handle) == PYQMAP_NOT_A_MAP);
  CHECK(std::string(pyqmap_last_error()).find("not a pyqmap map") != std::string::npos);
  CHECK(pyqmap_load(argv[1], &handle) == PYQMAP_OK);
  CHECK(pyqmap_n_inputs(handle) == 5 && pyqmap_n_targets(handle) == 3);
  std::size_t length = 0;
  CHECK(pyqmap_input(handle, 1, &length) == std::string("eta") && length == 3);
  CHECK(pyqmap_target(handle, 0, nullptr) == std::string("score"));
  CHECK(pyqmap_map_event(handle, values.data(), found.data(), nullptr, 0) == PYQMAP_OK);
  CHECK(found == keyless);
  CHECK(pyqmap_map_events(handle, 1, inputs, results, key_columns, 4) == PYQMAP_OK);
  CHECK(found == keyed);
  CHECK(pyqmap_map_events_float(handle, 1, float_inputs, float_results, key_columns, 4) ==
        PYQMAP_OK);
  CHECK(float_found == std::vector<float>(keyed.begin(), keyed.end()));
  int covered = 0;
  CHECK(pyqmap_covers(handle, values.data(), &covered) == PYQMAP_OK && covered == 1);
  pyqmap_free(handle);

  const std::string first_path = argv[1];
  const std::string path = first_path.substr(0, first_path.rfind("chain-1")) + "shared-3-eras.qmap";
  const pyqmap::Map eras = pyqmap::Map::load(path);
  CHECK(eras.code("era", "2022EE") == 1);
  CHECK(fails_with("'era' is '2024'", [&] { eras.code("era", "2024"); }));
  CHECK(eras.map_event({50, eras.code("era", "2023"), 0, 1})[0] > 1.3);
  double code = 0;
  CHECK(pyqmap_load(path.c_str(), &handle) == PYQMAP_OK);
  const pyqmap_status status = pyqmap_code(handle, "era", "2023", &code);
  CHECK(status == PYQMAP_OK && code == 2);
  pyqmap_free(handle);
  std::puts("passed");
}
