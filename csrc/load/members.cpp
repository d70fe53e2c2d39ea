#include "members.hpp"

#include <algorithm>

#include "checks.hpp"
#include "invalid.hpp"

namespace pyqmap {
namespace {

void check_name(const std::string& name) {
  const auto has_only = [&](const char* letters) {
    return name.find_first_not_of(letters) == std::string::npos;
  };
  const Index size = length(name);
  const bool is_a_replicas_number = (size == 2 || size == 3) && has_only("0123456789");
  if (size < 1 || size > kMaxNameLength || is_a_replicas_number ||
      !has_only("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"))
    throw Invalid("a variation's name is " + in_quotes(name) + "; use 1 to " +
                  std::to_string(kMaxNameLength) +
                  " ASCII letters, digits and _, and not two or three digits alone");
}

// One event's values and key must mean the same to both.
void check_member(const model::Model& map, const model::Model& member) {
  require(member.inputs == map.inputs && member.n_controls == map.n_controls,
          "it has other inputs than the map");
  require(member.labels == map.labels, "it has other labels than the map");
  require(member.inverted == map.inverted, "it goes the other way than the map");
  require(member.seed == map.seed, "it has another seed than the map");
}

}  // namespace

Members find_members(const StoredArrays& stored) {
  Members members;
  if (!stored.has("members")) return members;
  const Document contents(stored.text("members"), "list of members");
  const std::string_view pool = stored.text("pool");
  const Json replicas = contents.root()["replicas"];
  members.n_replicas = replicas.size();
  model::check_count(members.n_replicas, kMaxReplicas, "the map", "replicas");
  replicas.each([&](Json span) { members.records.push_back(span_of(pool, span)); });
  contents.root()["variations"].each_member([&](const std::string& name, Json span) {
    model::check_count(length(members.variations) + 1, kMaxVariations, "the map", "variations");
    check_name(name);
    members.variations.push_back(name);
    members.records.push_back(span_of(pool, span));
  });
  return members;
}

model::Model read_member(const StoredArrays& stored, const Members& members, Index index,
                         const model::Model& map) {
  // Its bytes are counted, so that a small file cannot hold a huge member.
  const Index greatest_size =
      std::min(2 * stored.file_size(), kMaxFileBytes / length(members.records));
  Index size = 0;
  const auto counted = [&](std::string_view bytes) {
    if ((size += length(bytes)) > greatest_size)
      throw Invalid("it takes more than the " + std::to_string(greatest_size) +
                    " bytes that it may");
    return bytes;
  };
  const Document record(counted(members.records[index]), "record");

  const std::string_view of_map = stored.text("manifest");
  std::string manifest;
  record.root()["manifest"].each([&](Json piece) {
    if (piece.is_text())
      manifest += counted(piece.text());
    else
      manifest += counted(span_of(of_map, piece));
  });

  std::map<std::string, Json> entries;
  record.root()["arrays"].each_member(
      [&](const std::string& name, Json entry) { entries.emplace(name, entry); });
  model::Model member = model::read(manifest, [&](const std::string& name) {
    const auto found = entries.find(name);
    if (found == entries.end()) {
      counted(stored.bytes_of(name));
      return stored.array(name);
    }
    const Json entry = found->second;
    const std::string_view within = stored.bytes_of(entry["in"].text());
    counted(span_of(within, entry["data_offsets"]));
    return array_of(name, entry, within);
  });
  check_member(map, member);
  return member;
}

}  // namespace pyqmap
