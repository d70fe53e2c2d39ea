// Fuzz the C++ loader, the planner and the kernels with libFuzzer.
//
// An input is a whole file. The mutator edits its header, its arrays, its manifest or a member's
// record in place, and then repairs the checksum, so that the checks behind it are reached.
// fuzz/corpus.py writes seeds whose JSON texts end in spaces, which gives them room to grow. Each
// map, replica or variation that is accepted must give finite results for finite inputs, and trees
// must give the same bits by every route.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "coverage.hpp"
#include "engine.hpp"
#include "load/container.hpp"
#include "load/sha256.hpp"
#include "plan/plan.hpp"

using namespace pyqmap;

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t limit);

namespace {

using Random = std::minstd_rand;

const std::vector<std::string> kWords = {"0",
                                         "-0",
                                         "-0.0",
                                         "1",
                                         "2",
                                         "3",
                                         "-1",
                                         "0.5",
                                         "255",
                                         "256",
                                         "4096",
                                         "131072",
                                         "2147483648",
                                         "5e-324",
                                         "1e-300",
                                         "1e-35",
                                         "1e15",
                                         "1e37",
                                         "1e149",
                                         "1e150",
                                         "-1e150",
                                         "1e300",
                                         "-1.79e308",
                                         "1e309",
                                         "NaN",
                                         "null",
                                         "true",
                                         "false",
                                         "[]",
                                         "{}",
                                         "[0,1]",
                                         "[null,2]",
                                         "\"\"",
                                         "\"y\"",
                                         "\"exp\"",
                                         "\"logistic\"",
                                         "\"identity\"",
                                         "\"network\"",
                                         "\"forest\"",
                                         "\"\\ud800\"",
                                         "\"\\u0000\"",
                                         "9223372036854775807",
                                         "9223372036854775808"};
const std::vector<double> kNumbers = {0,      -0.0,     1,         -1.5,  0.1,   5e-324,
                                      1e-300, 1e-36,    1e12,      -1e38, 1e150, -1e150,
                                      -1e308, HUGE_VAL, -HUGE_VAL, NAN};

template <class T>
const T& pick(const std::vector<T>& choices, Random& random) {
  return choices[random() % choices.size()];
}

void mutate_bytes(std::string& bytes, std::size_t limit) {
  const std::size_t size = bytes.size();
  bytes.resize(std::max({size, limit, std::size_t{1}}));
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
}

// Most edits replace one value, since few others leave valid JSON.
void mutate_json(std::string& text, Random& random) {
  const std::size_t room = text.size();
  text.erase(text.find_last_not_of(' ') + 1);
  const std::size_t before = text.find_first_of(":[,", random() % (text.size() + 1));
  if (before == std::string::npos || random() % 4 == 0) {
    mutate_bytes(text, room);
  } else {
    const std::size_t size = text.find_first_of(":[]{},", before + 1) - before - 1;
    std::string word = text.substr(before + 1, size);
    if (random() % 3)
      word = pick(kWords, random);
    else
      mutate_bytes(word, 24);
    text.replace(before + 1, size, word);
  }
  text.resize(room, ' ');
}

void mutate_arrays(std::string& bytes, Random& random) {
  if (bytes.size() < 8) return;
  const auto put = [&](auto value) {
    std::memcpy(&bytes[random() % (bytes.size() / sizeof value) * sizeof value], &value,
                sizeof value);
  };
  const std::size_t size = bytes.size();
  switch (random() % 5) {
    case 0:
      return put(pick(kNumbers, random));
    case 1:
      return put(static_cast<float>(pick(kNumbers, random)));
    case 2:
      return put(static_cast<std::int32_t>(random() % 8) - 1);
    case 3:
      return put(static_cast<std::uint8_t>(random() % 6));
    default:
      mutate_bytes(bytes, size), bytes.resize(size);
  }
}

// Edits the list of members or one of their records, and returns whether the file has any.
bool mutate_members(std::string& file, Random& random) {
  std::vector<std::size_t> starts;
  for (const char* opening : {"{\"replicas\"", "{\"manifest\""})
    for (auto at = file.find(opening); at != std::string::npos; at = file.find(opening, at + 1))
      starts.push_back(at);
  if (starts.empty()) return false;
  const std::size_t start = pick(starts, random);
  std::string text =
      file.substr(start, file.find_first_not_of(' ', file.find("  ", start)) - start);
  mutate_json(text, random);
  file.replace(start, text.size(), text);
  return true;
}

void mutate_file(std::string& file, std::size_t limit, Random& random) {
  if (random() % 3 && mutate_members(file, random)) return;
  std::uint64_t header_size = 0;
  std::memcpy(&header_size, file.data(), std::min(file.size(), sizeof header_size));
  const std::size_t manifest = file.rfind("{\"writer\"");  // which the seeds keep last
  if (manifest == std::string::npos || manifest < 8 || manifest - 8 < header_size ||
      random() % 32 == 0)
    return mutate_bytes(file, limit);
  const std::size_t ends[] = {8, 8 + header_size, manifest, file.size()};
  const std::size_t region = pick<std::size_t>({0, 1, 1, 2, 2, 2}, random);
  std::string piece = file.substr(ends[region], ends[region + 1] - ends[region]);
  region == 1 ? mutate_arrays(piece, random) : mutate_json(piece, random);
  file.replace(ends[region], piece.size(), piece);
}

void repair_checksum(std::string& file) {
  const std::size_t label = file.find(" sha256 ");
  if (label == std::string::npos || label + 8 + 64 > file.size()) return;
  file.replace(label + 8, 64, 64, '0');
  file.replace(label + 8, 64, hexadecimal(sha256({file})));
}

void insist(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "it is not true that %s\n", claim);
  std::abort();
}

// Values on the map's own thresholds, bounds and atoms. Only the first few may be infinite or NaN.
constexpr Index kEvents = 70, kNonFinite = 6;
std::vector<double> events_for(const model::Model& model) {
  std::vector<double> special = kNumbers, inputs;
  for (const model::Stage& stage : model.stages) {
    special.insert(special.end(), {stage.low, stage.high});
    special.insert(special.end(), stage.atoms.begin(), stage.atoms.end());
    for (const model::Part& part : stage.parts)
      if (part.forest.threshold.size) special.push_back(part.forest.threshold[0]);
  }
  Random random;
  for (Index index = 0; index < kEvents * length(model.inputs); ++index) {
    const double value = random() % 3 ? 4e-3 * (random() % 1000) - 2 : pick(special, random);
    inputs.push_back(std::isfinite(value) || index % kEvents < kNonFinite ? value : 1e308);
  }
  for (Index input = 0; input < model.n_controls; ++input)
    if (const Index n_labels = length(model.labels[input]))
      for (Index event = kNonFinite; event < kEvents; ++event)
        inputs[kEvents * input + event] = static_cast<double>(random() % n_labels);
  return inputs;
}

void check(const model::Model& model) {
  const OwnedPlan owned(model);
  const Plan& plan = owned.get();
  const std::vector<double> inputs = events_for(model);
  const Events events{kEvents, inputs.data(), 0, nullptr};
  for (Index input = 0; input < length(model.inputs); ++input) {
    const Intervals covered(model.covered[input], model.circles[input]);
    for (const double value : kNumbers)
      insist(!covered.hold(value) || std::isfinite(value), "only finite values are covered");
  }
  const Index size = kEvents * plan.n_stages;
  std::vector<double> first, batch(size), singly(size), cdf(size), quantiles(size * plan.n_levels);
  const auto same = [&](const std::vector<double>& a, const std::vector<double>& b) {
    return std::memcmp(a.data(), b.data(), sizeof(double) * size) == 0;
  };
  for (int index = 0; const Kernels* kernels = supported_kernels(index); ++index) {
    const Engine engine{plan, *kernels};
    kernels->map_events(plan, events, false, nullptr, engine.workspace(events).get(), batch.data());
    kernels->map_singly(&plan, kEvents, inputs.data(), 0, nullptr, 0, singly.data());
    if (index == 0) {
      first = batch;
      engine.cdf(events, true, cdf.data());
      engine.quantiles(events, false, quantiles.data());
    }
    insist(same(batch, first) && same(singly, first), "all routes give the same bits");
    for (Index at = 0; at < size; ++at) {
      if (at % kEvents < kNonFinite) continue;
      const double* q = &quantiles[plan.n_levels * at];
      insist(std::isfinite(batch[at]) && std::isfinite(singly[at]), "results are finite");
      insist(cdf[at] >= 0 && cdf[at] <= 1, "a cdf is a probability");
      insist(std::is_sorted(q, q + plan.n_levels), "quantiles are in order");
    }
  }
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t limit, unsigned seed) {
  Random random(seed);
  std::string file(data, data + size);
  mutate_file(file, limit, random);
  file.resize(std::min(file.size(), limit));
  repair_checksum(file);
  return file.copy(reinterpret_cast<char*>(data), limit);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const SavedMap saved({reinterpret_cast<const char*>(data), size}, "the file");
    check(saved.model());
    for (Index index = 0; index < length(saved.members().records); ++index) {
      try {
        check(saved.member(index));
      } catch (const Failure&) {
      }
    }
  } catch (const Failure&) {
  }
  return 0;
}
