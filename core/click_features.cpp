#include "core/click_features.hpp"

namespace gradgauge {

std::vector<IdFeature> id_features(ClickPreset preset, bool multi_hot) {
  struct Sizes {
    std::string_view name;
    int rows, width, small_rows, small_width, slots;
  };
  constexpr std::array<Sizes, 16> all{{{"ad_id", 250000, 128, 2500, 16, 1},
                                       {"advertiser_id", 2500, 64, 100, 8, 1},
                                       {"campaign_id", 5000, 128, 200, 16, 1},
                                       {"category_id_list", 100, 64, 20, 8, 3},
                                       {"document_id", 300000, 128, 3000, 16, 1},
                                       {"document_id_promo", 100000, 128, 1000, 16, 1},
                                       {"entity_id_list", 10000, 64, 400, 8, 3},
                                       {"geo_location", 2500, 64, 100, 8, 1},
                                       {"geo_location_country", 300, 64, 12, 8, 1},
                                       {"geo_location_state", 2000, 64, 80, 8, 1},
                                       {"platform", 4, 19, 4, 3, 1},
                                       {"publisher_id", 1000, 64, 40, 8, 1},
                                       {"publisher_id_promo", 1000, 64, 40, 8, 1},
                                       {"source_id", 4000, 64, 160, 8, 1},
                                       {"source_id_promo", 4000, 64, 160, 8, 1},
                                       {"topic_id_list", 350, 64, 35, 8, 3}}};
  const bool small = preset == ClickPreset::small;
  std::vector<IdFeature> features;
  for (const Sizes& sizes : all) {
    if (sizes.slots > 1 && !multi_hot) continue;
    features.push_back({std::string(sizes.name), small ? sizes.small_rows : sizes.rows,
                        small ? sizes.small_width : sizes.width, sizes.slots});
  }
  return features;
}

int slot_count(std::span<const IdFeature> features) {
  int count = 0;
  for (const IdFeature& feature : features) count += feature.slots;
  return count;
}

}  // namespace gradgauge
