// Correct the photons of a NanoAOD file in RDataFrame, on several threads.
//
//     rdataframe photons.qmap nano.root corrected.root
//
// The map is the one of docs/recipes.md: controls pt, eta and rho, and targets sieie and iso.
#include <ROOT/RDataFrame.hxx>
#include <ROOT/RVec.hxx>
#include <cstdio>
#include <pyqmap/pyqmap.hpp>

using ROOT::RVecF;

struct Corrected {
  RVecF sieie, iso;
};

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: rdataframe MAP NANOAOD OUTPUT");
  const auto map = pyqmap::Map::load(argv[1]);
  if (map.inputs() != std::vector<std::string>{"pt", "eta", "rho", "sieie", "iso"})
    throw std::runtime_error("the map's inputs are not pt, eta, rho, sieie and iso");

  // All threads share the map. A photon's key is its event's identity and its own index, so its
  // draw does not depend on the thread, and is the one that Python's map_events makes.
  const auto correct = [map](const RVecF& pt, const RVecF& eta, float rho, const RVecF& sieie,
                             const RVecF& iso, UInt_t run, UInt_t lumi, ULong64_t event) {
    Corrected corrected;
    for (std::size_t i = 0; i < pt.size(); ++i) {
      const auto results =
          map.map_event({pt[i], eta[i], rho, sieie[i], iso[i]}, {run, lumi, event, i});
      corrected.sieie.push_back(static_cast<float>(results[0]));
      corrected.iso.push_back(static_cast<float>(results[1]));
    }
    return corrected;
  };

  ROOT::EnableImplicitMT(4);
  ROOT::RDataFrame frame("Events", argv[2]);
  frame
      .Define("corrected", correct,
              {"Photon_pt", "Photon_eta", "fixedGridRhoFastjetAll", "Photon_sieie",
               "Photon_pfRelIso03_chg", "run", "luminosityBlock", "event"})
      .Define("sieie", [](const Corrected& photons) { return photons.sieie; }, {"corrected"})
      .Define("iso", [](const Corrected& photons) { return photons.iso; }, {"corrected"})
      .Snapshot("Events", argv[3], {"run", "luminosityBlock", "event", "sieie", "iso"});
  std::printf("%u slots\n", frame.GetNSlots());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
