// Reads the properties of JavaScript objects from memory, on any thread. It calls no getter and
// does not look at prototypes.
#pragma once

#include <map>
#include <string>

#include "v8/v8_heap.h"

namespace loopscope::v8 {

// It remembers addresses, so it is good only until the next collection.
class PropertyReader {
 public:
  // 0 if there is none. A symbol goes by its description. An array is taken for names and values in
  // turn, as Node's raw headers are, and its names are in lower case.
  Tagged Get(Tagged object, const std::u16string& name);

 private:
  using Properties = std::map<std::u16string, Tagged>;

  static Properties InFields(Tagged object);
  static Properties InDictionary(Tagged dictionary);
  static Properties InPairs(Tagged elements);

  std::map<Tagged, Properties> objects_;
};

// What a JavaScript Map has for the object `key`, or 0.
Tagged ValueInMap(Tagged map, Tagged key);

}  // namespace loopscope::v8
